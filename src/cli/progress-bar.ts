const REDRAW_MS = 100;
const WIDTH = 30;

/** Shows on a terminal only, and only once the work has taken long enough to wonder about. */
export class ProgressBar {
  #drawnAt = Date.now();

  /** The total is 0 where it is unknown, as for a pipe. */
  constructor(private readonly total: () => number) {}

  show(done: number, label: string): void {
    if (!process.stderr.isTTY || Date.now() - this.#drawnAt < REDRAW_MS) return;
    this.#drawnAt = Date.now();
    const share = done / this.total();
    const bar = share <= 1 ? `[${"#".repeat(share * WIDTH).padEnd(WIDTH, ".")}] ${Math.floor(share * 100)}% ` : "";
    process.stderr.write(`\r${bar}${label}\x1b[K`);
  }

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write("\r\x1b[K");
  }
}
