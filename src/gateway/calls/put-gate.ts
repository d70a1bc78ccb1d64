/** A backend works through its calls in order, so every reserve and acknowledgement waits behind this many puts. */
const MAX_SENT_JOBS = 2000;

/** Holds puts back in the gateway while their backend is busy, so that a flood of them can't starve the workers. */
export class PutGate {
  #sentJobs = 0;
  readonly #waiting: { jobs: number; go(): void }[] = [];

  /** Puts pass in the order of their coming. */
  async pass<Answer>(jobs: number, send: () => Promise<Answer>): Promise<Answer> {
    if (this.#sentJobs < MAX_SENT_JOBS) this.#sentJobs += jobs;
    else await new Promise<void>((go) => this.#waiting.push({ jobs, go }));
    try {
      return await send();
    } finally {
      this.#sentJobs -= jobs;
      while (this.#sentJobs < MAX_SENT_JOBS && this.#waiting.length > 0) {
        const next = this.#waiting.shift()!;
        this.#sentJobs += next.jobs;
        next.go();
      }
    }
  }
}
