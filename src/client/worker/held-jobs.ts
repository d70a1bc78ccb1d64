import type { Ack, ReservedJob } from "../../http/types.ts";
import { type Body, withJson } from "../bodies.ts";
import { hasCode, isInDoubt, isJobLost, JobgateError, mayRecover } from "../error.ts";
import type { Settlements } from "../settlements.ts";
import { sleep, timerMs } from "../signals.ts";
import { ackForFailure, ackForSuccess, fallbackFor, unsendableResult } from "./endings.ts";
import { type Handler, Snooze, type WorkOptions } from "./handler.ts";
import { toError } from "./reasons.ts";
import { RunningJob } from "./running-job.ts";

const RETRY_PAUSE_MS = 1000;
const FOLLOW_UPS_DROPPED = "The handler settled its job itself, so the follow-ups on its context were not put.";

/** What the jobs need of their worker. */
export interface Owner {
  /** The first try of a settlement. */
  settle(ack: Ack): Promise<void>;
  /** Resolves when a job may be given back without coming straight to this worker again. `undefined` means now. */
  beforeGivingBack(job: ReservedJob): Promise<unknown> | undefined;
  /** A slot has become free, or a job is no longer held. */
  changed(): void;
  report(error: unknown, job: ReservedJob): void;
}

/** The jobs that a worker holds: it runs the handler on each, renews its reservation meanwhile, and settles it. */
export class HeldJobs {
  /** Jobs that are not settled yet. */
  count = 0;
  /** Those whose handler is at work. */
  readonly running = new Set<RunningJob>();
  readonly #renewals: ReturnType<typeof setInterval>;

  constructor(
    private readonly handler: Handler,
    private readonly options: WorkOptions & { ttr: number },
    private readonly settlements: Settlements,
    private readonly owner: Owner,
  ) {
    this.#renewals = setInterval(() => this.#renewAll(), timerMs(options.ttr / 3));
    settlements.listeners.add(this.#noteOwnSettlement);
  }

  close(): void {
    clearInterval(this.#renewals);
    this.settlements.listeners.delete(this.#noteOwnSettlement);
  }

  /** Never rejects. */
  async run(job: ReservedJob): Promise<void> {
    const running = new RunningJob(job, this.#touch);
    this.count++;
    this.running.add(running);
    let ack: Ack | undefined;
    let failed = false;
    try {
      ack = this.#ackForResult(running, await this.#callHandler(running));
    } catch (thrown) {
      failed = true;
      const error = toError(thrown);
      if (!running.isLost && !(error instanceof Snooze)) this.owner.report(error, job);
      // A lost job that succeeded is still acknowledged, since that works until somebody else reserves it.
      if (!running.isLost) ack = ackForFailure(job, error);
    }
    running.hasEnded = true;
    this.running.delete(running);
    this.owner.changed();

    if (running.ownSettlement && (await running.ownSettlement)) {
      if (running.followUps && !failed) this.owner.report(new Error(FOLLOW_UPS_DROPPED), job);
    } else if (ack) {
      const pause = failed && this.owner.beforeGivingBack(job);
      if (pause) await pause;
      await this.#settle(running, ack);
    }
    this.count--;
    this.owner.changed();
  }

  #callHandler(running: RunningJob): ReturnType<Handler> {
    const { timeout } = this.options;
    const call = () => this.handler(withJson(running.job), running);
    if (timeout === undefined) return call();
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => {
        const error = new DOMException(`Timed out after ${timeout} s.`, "TimeoutError");
        reject(error);
        running.abort(error);
      }, timerMs(timeout));
      Promise.resolve()
        .then(call)
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }

  #ackForResult({ job, followUps }: RunningJob, result: unknown): Ack {
    try {
      return ackForSuccess(job, job.keep ? (result as Body | undefined) : undefined, followUps);
    } catch (error) {
      this.owner.report(error, job);
      return ackForSuccess(job, unsendableResult(toError(error)), followUps);
    }
  }

  /** Goes on for as long as the reservation may last, since giving up has the job done twice. */
  async #settle(running: RunningJob, first: Ack): Promise<void> {
    let ack = first;
    let sentBefore = false;
    for (let attempt = this.owner.settle(ack); ; attempt = this.settlements.send(ack, sentBefore)) {
      try {
        return await attempt;
      } catch (error) {
        sentBefore ||= isInDoubt(error);
        if (mayRecover(error) && !this.#hasRunOut(running)) {
          await sleep(RETRY_PAUSE_MS);
          continue;
        }
        const isRefusal = error instanceof JobgateError && !mayRecover(error) && !isJobLost(error);
        const fallback = isRefusal ? fallbackFor(ack, error) : undefined;
        // A backend's lack of snoozes or burials is no news.
        const isExpected = fallback && ack.action && hasCode(error, "unsupported");
        if (!running.isLost && !isExpected) this.owner.report(error, running.job);
        if (!fallback) return;
        ack = fallback;
      }
    }
  }

  readonly #noteOwnSettlement = ({ queue, id, receipt }: Ack, settled: Promise<void>): void => {
    for (const running of this.running) {
      const { job } = running;
      if (job.receipt !== receipt || job.id !== id || job.queue !== queue) continue;
      running.ownSettlement = settled.then(
        () => true,
        (error) => {
          if (isJobLost(error)) return true;
          running.ownSettlement = undefined;
          return false;
        },
      );
    }
  };

  #renewAll(): void {
    for (const running of this.running) {
      if (!this.#hasRunOut(running)) void this.#touch(running);
      else this.#lose(running, new JobgateError({ code: "stale_receipt", detail: "The job's reservation ran out." }));
    }
  }

  readonly #touch = async (running: RunningJob, progress?: number): Promise<void> => {
    if (!isInWork(running)) return;
    const { queue, id, receipt } = running.job;
    try {
      await this.settlements.send({ queue, id, receipt, action: "touch", ttr: this.options.ttr, progress }, false);
      running.renewedAt = Date.now();
    } catch (error) {
      if (isJobLost(error)) this.#lose(running, error as Error);
      else if (!mayRecover(error)) this.owner.report(error, running.job);
    }
  };

  #lose(running: RunningJob, why: Error): void {
    if (!isInWork(running)) return;
    running.isLost = true;
    running.abort(why);
    this.owner.report(why, running.job);
  }

  #hasRunOut({ renewedAt }: RunningJob): boolean {
    return Date.now() >= renewedAt + this.options.ttr * 1000;
  }
}

const isInWork = ({ hasEnded, isLost, ownSettlement }: RunningJob) => !hasEnded && !isLost && !ownSettlement;
