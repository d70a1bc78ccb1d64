/** A deadline is watched in this many steps, so a server has at least as many turns of the event loop to be heard. */
const STEPS = 10;

/**
 * Times the calls of one connection, whose answers come in order, with one timer for all. Its clock stands still while
 * the event loop is held up, because the gateway's own stall is not the server's silence.
 */
export class CallTimer {
  #stalledMs = 0;
  #checkAt = Infinity;
  #timer: NodeJS.Timeout | undefined;

  /** `oldestDeadline` gives that of the first call that is unanswered, if any is. */
  constructor(
    private readonly timeoutMs: number,
    private readonly oldestDeadline: () => number | undefined,
    private readonly missed: () => void,
  ) {}

  /** The deadline of a call that is made now. The server may take `blockMs` longer than usual. */
  start(blockMs = 0): number {
    const now = performance.now();
    this.#checkBy(now + blockMs + this.timeoutMs / STEPS);
    return now - this.#stalledMs + blockMs + this.timeoutMs;
  }

  /** For a connection that has ended. There is no need to call it when a call is answered. */
  stop(): void {
    clearTimeout(this.#timer);
    this.#checkAt = Infinity;
  }

  #checkBy(at: number): void {
    if (at >= this.#checkAt) return;
    clearTimeout(this.#timer);
    this.#checkAt = at;
    const ring = () => {
      this.#stalledMs += Math.max(performance.now() - at, 0);
      this.#checkAt = Infinity;
      // Timers run before sockets are read, and what has already arrived is in time.
      setImmediate(() => this.#check());
    };
    this.#timer = setTimeout(ring, Math.ceil(Math.max(at - performance.now(), 0))).unref();
  }

  #check(): void {
    const deadline = this.oldestDeadline();
    if (deadline === undefined) return;
    const now = performance.now();
    const leftMs = deadline - (now - this.#stalledMs);
    if (leftMs <= 0) this.missed();
    else this.#checkBy(now + Math.max(leftMs - this.timeoutMs, 0) + Math.min(leftMs, this.timeoutMs / STEPS));
  }
}
