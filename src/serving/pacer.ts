import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";

/** About 25 ms of serialising. */
const BYTES_BETWEEN_PAUSES = 4 * 2 ** 20;
/** As long again as the serialising took. */
const PAUSE_MS_PER_BYTE = 5 / 2 ** 20;
const MAX_QUEUES = 1000;

/**
 * Makes the reads of a queue pause after every few megabytes. Reading takes no job away, so one caller can ask for
 * large answers without end. Other requests would wait behind them, and new connections most of all, since Node
 * accepts one in each turn of the event loop.
 */
export class Pacer {
  /** Since each queue's last pause. */
  readonly #bytes = new LRUCache<string, number>({ max: MAX_QUEUES });
  readonly #waiting = new Map<string, (() => void)[]>();

  admit(queue: string, proceed: () => void): void {
    const waiting = this.#waiting.get(queue);
    if (!this.#isToPause(queue)) proceed();
    else if (waiting) waiting.push(proceed);
    else void this.#release(queue, [proceed]);
  }

  answered(queue: string, bytes: number): void {
    this.#bytes.set(queue, (this.#bytes.get(queue) ?? 0) + bytes);
  }

  #isToPause(queue: string): boolean {
    return (this.#bytes.get(queue) ?? 0) >= BYTES_BETWEEN_PAUSES;
  }

  /** One in each turn, since an answer's size is known only afterwards. */
  async #release(queue: string, waiting: (() => void)[]): Promise<void> {
    this.#waiting.set(queue, waiting);
    while (waiting.length > 0) {
      if (this.#isToPause(queue)) {
        await sleep(this.#bytes.get(queue)! * PAUSE_MS_PER_BYTE);
        this.#bytes.delete(queue);
      }
      waiting.shift()!();
      await nextTurn();
    }
    this.#waiting.delete(queue);
  }
}
