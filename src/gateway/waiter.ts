import type { Ask } from "../backends/backend.ts";
import { Problem } from "../problem.ts";
import type { Delivery } from "./delivery.ts";
import { AFTER_FAILURE_MS, type Line } from "./line.ts";
import type { Queue } from "./queue.ts";

/** One long poll, standing in the line of each of its queues. */
export class Waiter {
  /** A reserve is on its way for it, so no other line may serve it. */
  claimed = false;
  #over = false;
  readonly #timer: NodeJS.Timeout;

  constructor(
    private readonly places: Map<Line, Queue>,
    private readonly ask: Ask,
    waitMs: number,
    private readonly answer: (outcome: Delivery[] | Error) => void,
  ) {
    this.#timer = setTimeout(() => this.end(), waitMs);
    for (const line of places.keys()) line.join(this);
  }

  /** Reserves from one line's queue, and tells whether that gave any job. */
  async tryAt(line: Line): Promise<boolean> {
    const queue = this.places.get(line)!;
    this.claimed = true;
    try {
      const { jobs, nextDueMs } = await queue.take(this.ask);
      if (jobs.length > 0) {
        this.#finish([{ queue, jobs }]);
        return true;
      }
      line.lookAgainIn(nextDueMs);
    } catch (error) {
      line.lookAgainIn(AFTER_FAILURE_MS);
      if (!(error instanceof Problem)) {
        this.#finish(error as Error);
        return false;
      }
    }
    this.claimed = false;
    if (this.#over) this.end();
    // Its other lines may have been woken meanwhile, and had to pass it over.
    else for (const other of this.places.keys()) other.serve();
    return false;
  }

  /** Ends the wait. A reserve that is on its way is heard out, since its jobs would else be stranded. */
  end(): void {
    this.#over = true;
    if (this.claimed) return;
    const down = [...this.places.values()].find(({ mount }) => !mount.health.up);
    this.#finish(down ? down.mount.health.unavailable() : []);
  }

  #finish(outcome: Delivery[] | Error): void {
    // Claimed for good, so that nothing serves or ends it again.
    this.claimed = true;
    clearTimeout(this.#timer);
    for (const line of this.places.keys()) line.leave(this);
    this.answer(outcome);
  }
}
