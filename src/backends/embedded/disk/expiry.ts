import type { Db } from "./db.ts";
import { SLICE, table, under } from "./layout.ts";
import type { Key } from "./tuple.ts";

/** Readers check a record's time themselves, so removal may lag, and take many records at once. */
const LAG_MS = 1000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Removes records whose time is up, of all queues and with one timer, whether or not anybody touches them again. */
export class Expiry {
  #timer: NodeJS.Timeout | undefined;
  #soonest = Infinity;
  #stopped = true;

  constructor(
    private readonly db: Db,
    private readonly commit: (work: () => boolean) => Promise<boolean>,
    /** Removes a key and all that belongs to it. */
    private readonly remove: (key: Key) => void,
  ) {}

  start(): void {
    this.#stopped = false;
    void this.#removeDue();
  }

  /** Whoever replaces or removes the record before that time must `cancel` this. */
  schedule(key: Key, time: number): void {
    this.db.put([table.expiry, time, ...key], []);
    this.#expect(time);
  }

  cancel(key: Key, time: number): void {
    this.db.remove([table.expiry, time, ...key]);
  }

  removeNow(key: Key, time: number): void {
    this.cancel(key, time);
    this.remove(key);
  }

  stop(): void {
    this.#stopped = true;
    clearTimeout(this.#timer);
  }

  #expect(time: number): void {
    if (time >= this.#soonest || this.#stopped) return;
    this.#soonest = time;
    clearTimeout(this.#timer);
    const waitMs = Math.min(Math.max(time - Date.now(), 0) + LAG_MS, LONGEST_TIMER_MS);
    this.#timer = setTimeout(() => this.#removeDue(), waitMs).unref();
  }

  async #removeDue(): Promise<void> {
    this.#soonest = Infinity;
    try {
      while (await this.commit(() => this.#removeSlice()));
    } catch {
      // The committer has told the backend's health, and nobody waits for this.
      this.#expect(Date.now() + 10 * LAG_MS);
    }
  }

  /** Returns whether more may be due. */
  #removeSlice(): boolean {
    const now = Date.now();
    const entries = [...this.db.getKeys({ ...under([table.expiry]), limit: SLICE })];
    for (const [, time, ...key] of entries) {
      if (time > now) {
        this.#expect(time);
        return false;
      }
      this.removeNow(key, time);
    }
    return entries.length === SLICE;
  }
}
