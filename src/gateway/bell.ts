/** Wakes one listener, and remembers a ring that came while it wasn't listening. */
export class Bell {
  #rung = false;
  #listener: (() => void) | undefined;

  ring(): void {
    this.#rung = true;
    this.#listener?.();
  }

  async next(atMostMs: number): Promise<void> {
    if (!this.#rung) {
      const timer = setTimeout(() => this.ring(), atMostMs);
      await new Promise<void>((resolve) => {
        this.#listener = resolve;
      });
      clearTimeout(timer);
    }
    this.#rung = false;
  }
}
