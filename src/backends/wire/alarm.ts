const maxTimerMs = 2 ** 31 - 1;

/** One timer for many deadlines. It may ring early or needlessly, so its owner checks the time and sets it again. */
export class Alarm {
  #at = Infinity;
  #timer: NodeJS.Timeout | undefined;

  constructor(private readonly ring: () => void) {}

  /** Rings no later than `at`, a time of `performance.now()`. */
  setBy(at: number): void {
    if (at >= this.#at) return;
    this.clear();
    this.#at = at;
    const expire = () => {
      this.#at = Infinity;
      // Timers run before sockets are read. After a stall, what has already arrived must count as being in time.
      setImmediate(this.ring);
    };
    this.#timer = setTimeout(expire, Math.min(Math.max(Math.ceil(at - performance.now()), 0), maxTimerMs)).unref();
  }

  clear(): void {
    clearTimeout(this.#timer);
    this.#at = Infinity;
  }
}
