import type { Calls } from "./calls.ts";
import type { Operation, Subject } from "./operation.ts";

const RETRY_MS = 1000;
/** Allows for the clock of a server that has taken over. */
const CLOCK_SKEW_MS = 60_000;

/** Gives back jobs that reached nobody, trying until Redis answers. */
export class Undelivered {
  /** For each queue, the lost reserves for which no search has begun. */
  readonly #lost = new Map<Subject, { nonces: number[]; sentAt: number }>();
  readonly #sleepers = new Set<() => void>();
  #closed = false;

  constructor(
    private readonly calls: Calls,
    private readonly timeoutMs: number,
  ) {}

  /** For a reserve that may have taken jobs. `sentAt` is by `performance.now()`. */
  findAndGiveBack(subject: Subject, nonce: number, sentAt: number): void {
    const known = this.#lost.get(subject);
    if (known) return void known.nonces.push(nonce);
    const lost = { nonces: [nonce], sentAt };
    this.#lost.set(subject, lost);
    // A broken connection fails many at once, and one search serves them all.
    setImmediate(() => {
      this.#lost.delete(subject);
      // Until its deadline has passed, a reserve that is held up on its way may still run.
      const lastChance = performance.now() + this.timeoutMs;
      void this.#keepTrying(async () => {
        const isLast = performance.now() > lastChance;
        await this.#search(subject, lost.nonces, performance.now() - sentAt);
        return isLast;
      });
    });
  }

  /** For unreserves that failed. Their receipts make it safe to repeat them. */
  repeat(subject: Subject, unreserving: Operation<never>): void {
    void this.#keepTrying(async () => Boolean(await this.calls.onQueue(subject, unreserving)));
  }

  /** A connection has come up. Trying at once gets ahead of the calls that would time those jobs out. */
  tryNow(): void {
    for (const wake of [...this.#sleepers]) wake();
  }

  close(): void {
    this.#closed = true;
    this.tryNow();
  }

  async #search(subject: Subject, nonces: number[], ageMs: number): Promise<void> {
    for (const state of ["reserved", "buried"]) {
      let cursor: Buffer = Buffer.alloc(0);
      do {
        const input = { name: "giveBack", state, nonces, agoMs: Math.ceil(ageMs) + CLOCK_SKEW_MS, precedesTime: true };
        [cursor] = (await this.calls.onQueue(subject, { input, attached: [cursor], size: 500 })) as [Buffer];
      } while (cursor.length > 0);
    }
  }

  async #keepTrying(isDone: () => Promise<boolean>): Promise<void> {
    while (!this.#closed && !(await isDone().catch(() => false))) await this.#sleep();
  }

  #sleep(): Promise<void> {
    return new Promise((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        this.#sleepers.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, RETRY_MS).unref();
      this.#sleepers.add(wake);
    });
  }
}
