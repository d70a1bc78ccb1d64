import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";

/** About 25 ms of serialising. */
const BYTES_BETWEEN_PAUSES = 4 * 2 ** 20;
/** About as long again as the serialising took. */
const PAUSE_MS_PER_BYTE = 5 / 2 ** 20;
/** An answer's size is known only afterwards, so only a few reads begin at once. */
const READS_PER_TURN = 8;
/** Connections may keep coming, and large reads must go on all the same. */
const MAX_ACCEPTING_MS = 1000;
const MAX_QUEUES = 1000;

interface Lane {
  /** In this turn of the event loop. */
  admitted: number;
  waiting: (() => void)[];
}

/**
 * Makes the reads of a queue pause after every few megabytes. Reading takes no job away, so one caller can ask for
 * large answers without end. Other requests would wait behind them, and new connections most of all, since Node
 * accepts one in each turn of the event loop.
 */
export class Pacer {
  /** Since each queue's last pause. */
  readonly #bytes = new LRUCache<string, number>({ max: MAX_QUEUES });
  readonly #lanes = new Map<string, Lane>();
  #connections = 0;

  admit(queue: string, proceed: () => void): void {
    const lane = this.#lanes.get(queue) ?? this.#open(queue);
    if (lane.admitted >= READS_PER_TURN || lane.waiting.length > 0 || this.#pauseMs(queue) > 0) {
      lane.waiting.push(proceed);
      return;
    }
    lane.admitted++;
    proceed();
  }

  answered(queue: string, bytes: number): void {
    this.#bytes.set(queue, (this.#bytes.get(queue) ?? 0) + bytes);
  }

  accepted(): void {
    this.#connections++;
  }

  #pauseMs(queue: string): number {
    const bytes = this.#bytes.get(queue) ?? 0;
    return bytes >= BYTES_BETWEEN_PAUSES ? bytes * PAUSE_MS_PER_BYTE : 0;
  }

  #open(queue: string): Lane {
    const lane = { admitted: 0, waiting: [] };
    this.#lanes.set(queue, lane);
    void this.#serve(queue, lane);
    return lane;
  }

  async #serve(queue: string, lane: Lane): Promise<void> {
    do {
      await nextTurn();
      // Reads that began before a pause are answered during it, and earn another.
      for (let pauseMs = this.#pauseMs(queue); pauseMs > 0; pauseMs = this.#pauseMs(queue)) {
        this.#bytes.delete(queue);
        lane.admitted = READS_PER_TURN;
        await sleep(pauseMs);
        await this.#letConnectionsIn();
      }
      const next = lane.waiting.splice(0, READS_PER_TURN);
      lane.admitted = next.length;
      for (const proceed of next) proceed();
    } while (lane.admitted > 0);
    this.#lanes.delete(queue);
  }

  /** Resolves after a whole turn of the event loop in which no connection was waiting to be accepted. */
  async #letConnectionsIn(): Promise<void> {
    const until = performance.now() + MAX_ACCEPTING_MS;
    let before: number;
    do {
      before = this.#connections;
      await nextTurn();
    } while (this.#connections > before && performance.now() < until);
  }
}
