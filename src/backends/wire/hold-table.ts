import { setImmediate as nextTurn } from "node:timers/promises";
import { Alarm } from "./alarm.ts";
import { Deadlines, type Timed } from "./deadlines.ts";

/** More than this, falling due at once, wait for the next turn of the event loop. */
const DUE_SLICE = 1000;

export interface Held {
  /** Unique on its backend. */
  readonly id: string;
  /** The server ends the reservation when this connection ends. */
  readonly connection: object;
}

interface Entry<H> extends Timed {
  held: H;
}

/** The reservations that this gateway's connections hold, timed by its own clock with one timer for all. */
export class HoldTable<H extends Held> {
  readonly #entries = new Map<string, Entry<H>>();
  readonly #byConnection = new Map<object, Set<H>>();
  readonly #deadlines = new Deadlines<Entry<H>>();
  readonly #alarm = new Alarm(() => this.#callDue());
  readonly #reserves = new Set<Promise<unknown>>();
  readonly #drains = new Set<() => void>();

  /** `due` is called once for each time that was set. The reservation stays here until it is removed. */
  constructor(private readonly due: (held: H) => void) {}

  get size(): number {
    return this.#entries.size;
  }

  get(id: string): H | undefined {
    return this.#entries.get(id)?.held;
  }

  /** Oldest first. */
  *all(): Iterable<H> {
    for (const { held } of this.#entries.values()) yield held;
  }

  /** How many a connection holds. */
  countOn(connection: object): number {
    return this.#byConnection.get(connection)?.size ?? 0;
  }

  /** Replaces any with the same id. */
  add(held: H, dueInMs: number): void {
    const previous = this.#entries.get(held.id);
    if (previous) this.#forget(previous);
    const entry = { held, dueAt: performance.now() + dueInMs, index: 0 };
    this.#entries.set(held.id, entry);
    this.#deadlines.add(entry);
    this.#alarm.setBy(entry.dueAt);
    const ofConnection = this.#byConnection.get(held.connection);
    if (ofConnection) ofConnection.add(held);
    else this.#byConnection.set(held.connection, new Set([held]));
  }

  /** Does nothing to one that has been removed or replaced. */
  setDue(held: H, dueInMs: number): void {
    const entry = this.#entries.get(held.id);
    if (entry?.held !== held) return;
    entry.dueAt = performance.now() + dueInMs;
    this.#deadlines.reorder(entry);
    this.#alarm.setBy(entry.dueAt);
  }

  /** Whether it was still here. */
  remove(held: H): boolean {
    const entry = this.#entries.get(held.id);
    if (entry?.held !== held) return false;
    this.#forget(entry);
    if (this.size === 0) for (const finish of this.#drains) finish();
    return true;
  }

  /** Removes what a connection held when it ended, and gives that. */
  lose(connection: object): H[] {
    const lost = [...(this.#byConnection.get(connection) ?? [])];
    for (const held of lost) this.remove(held);
    return lost;
  }

  /** Makes a drain wait for a reserve, since it may end with more held. */
  expect<T>(reserve: Promise<T>): Promise<T> {
    const expected = reserve.finally(() => this.#reserves.delete(expected));
    this.#reserves.add(expected);
    return expected;
  }

  /** Resolves once none is held, or after `graceMs`. */
  async drain(graceMs: number): Promise<void> {
    // The gateway sends the reserves that it has accepted at the end of this turn.
    await nextTurn();
    await Promise.allSettled(this.#reserves);
    if (this.size === 0) return;
    await new Promise<void>((resolve) => {
      const finish = () => {
        clearTimeout(timer);
        this.#drains.delete(finish);
        resolve();
      };
      const timer = setTimeout(finish, graceMs);
      this.#drains.add(finish);
    });
  }

  close(): void {
    for (const { held } of this.#entries.values()) this.remove(held);
    this.#alarm.clear();
  }

  #forget(entry: Entry<H>): void {
    const { held } = entry;
    this.#entries.delete(held.id);
    this.#deadlines.remove(entry);
    const ofConnection = this.#byConnection.get(held.connection)!;
    ofConnection.delete(held);
    if (ofConnection.size === 0) this.#byConnection.delete(held.connection);
  }

  #callDue(): void {
    const now = performance.now();
    for (let called = 0; called < DUE_SLICE; called++) {
      const entry = this.#deadlines.soonest;
      if (!entry || entry.dueAt > now) break;
      this.setDue(entry.held, Infinity);
      this.due(entry.held);
    }
    this.#alarm.setBy(this.#deadlines.soonest?.dueAt ?? Infinity);
  }
}
