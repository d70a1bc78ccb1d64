import { setTimeout as sleep } from "node:timers/promises";
import { commands, request } from "./protocol.ts";
import type { Server } from "./server.ts";

/** Long enough to idle cheaply. Short enough for darner, where a block on a deleted queue misses later puts. */
const BLOCK_MS = 3000;
const HASTY_MS = 500;
/** darner also answers early when another reader beats it to an item, so once proves nothing. */
const HASTY_ANSWERS = 3;
const POLL_FOR_MS = 60_000;
/** For this long after a failed read, a look starts with a pause. */
const WARY_MS = 1000;
/** After this many a reserve looks: on siberite an empty item hides the rest from a peek until a read removes it. */
const TRUSTED_POLLS = 50;

export interface Watchers {
  has(queue: string): boolean;
  wake(queue: string): void;
}

/**
 * Looks out for items of the watched queues on one server. It peeks instead of opening, so that a wait on many
 * queues and servers takes nothing that it would have to give back, and a look that outlasts its watch is harmless.
 */
export class Lookout {
  readonly #looking = new Set<string>();
  /** Queues that can't be read until the server is up and its pool has room. */
  readonly #stalled = new Set<string>();
  #pollUntil = 0;
  #pause: Promise<void> | undefined;

  constructor(
    private readonly server: Server,
    private readonly watchers: Watchers,
    private readonly emptyQueueDelayMs: number,
  ) {}

  /** Whether the server has been found not to block. */
  get polls(): boolean {
    return performance.now() < this.#pollUntil;
  }

  /** Looks until it finds an item, and then wakes the queue's watchers once. */
  async look(queue: string): Promise<void> {
    if (this.#looking.has(queue)) return;
    this.#looking.add(queue);
    // An item that can be seen but not read would otherwise wake its watchers without rest.
    if (performance.now() - this.server.readFailedAt < WARY_MS || this.server.isLate) await this.#rest();
    let found = false;
    for (let peeks = 1; !found && this.watchers.has(queue) && this.#canRead; peeks++) {
      found = (await this.#peek(queue)) || (this.polls && peeks >= TRUSTED_POLLS);
    }
    this.#looking.delete(queue);
    if (found) this.watchers.wake(queue);
    else if (this.watchers.has(queue)) this.#stalled.add(queue);
  }

  resume(): void {
    if (!this.#canRead) return;
    for (const queue of this.#stalled) {
      this.#stalled.delete(queue);
      this.look(queue);
    }
  }

  forget(queue: string): void {
    this.#stalled.delete(queue);
  }

  get #canRead(): boolean {
    return this.server.isUp && this.server.pool.canLease;
  }

  async #peek(queue: string): Promise<boolean> {
    try {
      if (!this.polls && this.server.pool.canLend) return await this.#block(queue);
      if (await this.server.peek(queue)) return true;
    } catch {
      // The connection was lost, or recalled for a lease. If the server is down, its link says so.
    }
    await this.#rest();
    return false;
  }

  #block(queue: string): Promise<boolean> {
    return this.server.pool.lend(async (connection) => {
      for (let tries = 0; tries < HASTY_ANSWERS; tries++) {
        const askedAt = performance.now();
        const { body } = await request(connection, commands.peekWithin(queue, BLOCK_MS), BLOCK_MS);
        if (body || performance.now() - askedAt > HASTY_MS) return body !== undefined;
      }
      this.#pollUntil = performance.now() + POLL_FOR_MS;
      return false;
    });
  }

  /** One pause for all queues, so that their next peeks share a write. */
  #rest(): Promise<void> {
    this.#pause ??= sleep(this.emptyQueueDelayMs, undefined, { ref: false }).then(() => (this.#pause = undefined));
    return this.#pause;
  }
}
