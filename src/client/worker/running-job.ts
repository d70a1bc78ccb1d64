import type { FlowJob, ReservedJob } from "../../http/types.ts";
import { toItem } from "../new-jobs.ts";
import type { Run } from "./handler.ts";

/** What a worker knows of one job that it holds. To the handler it is the context. */
export class RunningJob implements Run {
  renewedAt = Date.now();
  /** The reservation is over, and `onError` has heard of it. */
  isLost = false;
  /** While the handler settles the job itself, and after it has: resolves with whether that ended the reservation. */
  ownSettlement: Promise<boolean> | undefined;
  followUps: FlowJob[] | undefined;
  /** The handler has returned, thrown or run out of time. */
  hasEnded = false;
  #abortReason: Error | undefined;
  // Made on demand: few handlers look at it, and it costs more than all else that a job needs.
  #controller: AbortController | undefined;

  constructor(
    readonly job: ReservedJob,
    private readonly touch: (running: RunningJob, progress: number) => Promise<void>,
  ) {}

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#abortReason) this.#controller.abort(this.#abortReason);
    return this.#controller.signal;
  }

  // Getters, so that a handler can take these two out of its context by destructuring.

  get progress(): Run["progress"] {
    return (fraction) => this.touch(this, fraction);
  }

  get put(): Run["put"] {
    return (queue, body, options) => {
      if (this.hasEnded) throw new Error("The handler has ended, so it can put no more follow-ups.");
      this.followUps ??= [];
      this.followUps.push(toItem({ ...options, queue, body }));
    };
  }

  abort(reason: Error): void {
    this.#abortReason ??= reason;
    this.#controller?.abort(reason);
  }
}
