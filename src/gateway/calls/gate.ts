/** Holds work back while work on enough jobs is under way. It passes in the order of its coming. */
export class Gate {
  #jobsInWork = 0;
  readonly #waiting: { jobs: number; go(): void }[] = [];

  constructor(private readonly enoughJobs: number) {}

  async pass<Answer>(jobs: number, work: () => Promise<Answer>): Promise<Answer> {
    if (this.#jobsInWork < this.enoughJobs) this.#jobsInWork += jobs;
    else await new Promise<void>((go) => this.#waiting.push({ jobs, go }));
    try {
      return await work();
    } finally {
      this.#jobsInWork -= jobs;
      while (this.#jobsInWork < this.enoughJobs && this.#waiting.length > 0) {
        const next = this.#waiting.shift()!;
        this.#jobsInWork += next.jobs;
        next.go();
      }
    }
  }
}
