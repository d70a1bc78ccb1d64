import type { ReservedJob } from "../http/types.ts";
import type { Body } from "./bodies.ts";
import type { BaseClient } from "./client.ts";
import { invalid, isInDoubt, isPassing, JobgateError } from "./error.ts";
import type { Abortable } from "./link.ts";
import { onAbort, sleep } from "./signals.ts";

/** Returning acknowledges the job, with the value as its result. Throwing releases it, with the error as its reason. */
// biome-ignore lint/suspicious/noConfusingVoidType: a handler need not return anything
export type Handler = (job: ReservedJob, run: Run) => Body | void | Promise<Body | undefined | void>;

export interface Run {
  /** Aborts when the job is no longer this worker's: it was cancelled, or its reservation ran out. */
  readonly signal: AbortSignal;
  /** Tells followers how far the job is, from 0 to 1. Never rejects. */
  progress(fraction: number): Promise<void>;
}

export interface WorkOptions extends Abortable {
  /** How many handlers may run at once. Default: 1. */
  concurrency?: number;
  /** The length of a reservation in seconds, which is renewed while the handler runs. Default: 30. */
  ttr?: number;
  order?: "listed" | "turns";
  round?: boolean;
  /** Hears of every failure that the worker outlives. Default: `console.error`. */
  onError?(error: Error, job?: ReservedJob): void;
}

/** Resolves once it has been stopped and has drained. Rejects, after draining, when trying again can't help. */
export interface Worker extends Promise<void> {
  /** Takes no more jobs, and lets the running ones finish. */
  stop(): Promise<void>;
}

/** Thrown by a handler for a job that no further attempt can finish. */
export class Bury extends Error {}

const POLL_SECONDS = 20;
const PAUSE_MS = 1000;
/** A poll younger than this may have jobs on their way, which abandoning it would strand until their `ttr` ends. */
const YOUNG_POLL_MS = 500;
const MAX_REASON_LENGTH = 1000;

const mayRecover = (error: unknown) => isPassing(error as JobgateError) || isInDoubt(error as JobgateError);
/** A backend that counts no attempts has none, so there a failed job sits out a pause in the worker. */
const hasBackoff = (job: ReservedJob) => job.attempts;
const isLoss = ({ code }: JobgateError) => code === "stale_receipt" || code === "job_not_found";

/** One reserved job, from its handler's start until it is settled. */
class Holding implements Run {
  lost?: Error;
  renewedAt = Date.now();
  // Made on demand: few handlers look at it, and it costs more than all else that a job needs.
  #controller?: AbortController;

  constructor(
    readonly job: ReservedJob,
    readonly touch: (holding: Holding, progress?: number) => Promise<void>,
  ) {}

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.lost) this.#controller.abort(this.lost);
    return this.#controller.signal;
  }

  get progress(): Run["progress"] {
    return (fraction) => this.touch(this, fraction);
  }

  lose(why: Error): void {
    this.lost = why;
    this.#controller?.abort(why);
  }
}

export function work(client: BaseClient, queues: string | string[], handler: Handler, options: WorkOptions): Worker {
  const { concurrency = 1, ttr = 30, signal, onError = (error) => console.error(error), ...ask } = options;
  // Apart from the job, which must be settled even if `onError` throws.
  const report = (error: unknown, job?: ReservedJob) => queueMicrotask(() => onError(error as Error, job));
  if (!(concurrency >= 1)) throw invalid("concurrency must be 1 or more.");
  const stopping = new AbortController();
  const abandoning = new AbortController();
  let renewing = new Set<Holding>();
  let running = 0;
  let held = 0;
  let polledAt = 0;
  let abandon: ReturnType<typeof setTimeout> | undefined;
  let waiting: (() => void) | undefined;
  const change = () => new Promise<void>((resolve) => (waiting = resolve));
  const wake = () => {
    waiting?.();
    // Resolving a promise a second time is slow in Node, which reports it.
    waiting = undefined;
  };
  const pause = () => sleep(PAUSE_MS, stopping.signal).catch(() => {});

  async function poll(): Promise<void> {
    for (let failing = false; !stopping.signal.aborted; ) {
      // A slot is free while its last job's acknowledgement travels, but those don't pile up without end.
      const max = Math.min(concurrency - running, 2 * concurrency - held, 1000);
      if (max < 1) {
        await change();
        continue;
      }
      try {
        polledAt = Date.now();
        const jobs = await client.reserve(queues, {
          max,
          ttr,
          ...ask,
          wait: POLL_SECONDS,
          signal: abandoning.signal,
        });
        failing = false;
        // V8 links the tables that a Set outgrows, so an old one keeps every later job alive until a full collection.
        // It is copied only while that costs less than these jobs do.
        if (jobs.length > renewing.size) renewing = new Set(renewing);
        for (const job of jobs) void run(job);
      } catch (error) {
        if (abandoning.signal.aborted) return;
        if (!mayRecover(error)) throw error;
        if (!failing) report(error);
        failing = true;
        await pause();
      }
    }
  }

  async function run(job: ReservedJob): Promise<void> {
    const holding = new Holding(job, touch);
    running++;
    held++;
    renewing.add(holding);
    try {
      const result = await handler(job, holding);
      void finish(holding, () => (job.keep && result !== undefined ? complete(job, result) : client.ack(job)));
    } catch (thrown) {
      const failing = fail(holding, thrown instanceof Error ? thrown : new Error(thrown?.toString?.()));
      // The slot waits for the release, or the next poll would come before it. It doesn't wait out a pause.
      if (hasBackoff(job)) await failing;
    }
    running--;
    wake();
  }

  async function fail(holding: Holding, error: Error): Promise<void> {
    if (!holding.lost) report(error, holding.job);
    if (!hasBackoff(holding.job)) await pause();
    // Or this worker's last poll would take the job again.
    if (stopping.signal.aborted) await polling.catch(() => {});
    return finish(holding, () => !holding.lost && refuse(holding.job, error));
  }

  function complete(job: ReservedJob, result: Body): Promise<void> {
    return client.ack(job, { result }).catch((error) => {
      if (mayRecover(error) || isLoss(error)) throw error;
      // Another attempt would repeat the work, only to be refused again.
      report(error, job);
      return refuse(job, new Bury(`Its result was refused: ${error.message}`));
    });
  }

  function refuse(job: ReservedJob, error: Error): Promise<void> {
    const reason = (error.message || error.name).slice(0, MAX_REASON_LENGTH).toWellFormed();
    return client[error instanceof Bury ? "bury" : "release"](job, { reason });
  }

  /** Goes on for as long as the reservation may last, since giving up has the job done twice. */
  async function finish(holding: Holding, settle: () => Promise<void> | false): Promise<void> {
    renewing.delete(holding);
    for (;;) {
      try {
        await settle();
        break;
      } catch (error) {
        if (!mayRecover(error) || Date.now() > holding.renewedAt + ttr * 1000) {
          if (!holding.lost) report(error, holding.job);
          break;
        }
        await sleep(PAUSE_MS);
      }
    }
    held--;
    wake();
  }

  async function touch(holding: Holding, progress?: number): Promise<void> {
    try {
      await client.touch(holding.job, { ttr, progress });
      holding.renewedAt = Date.now();
    } catch (error) {
      if (isLoss(error as JobgateError)) lose(holding, error as Error);
      else if (!mayRecover(error)) report(error, holding.job);
    }
  }

  function lose(holding: Holding, why: Error): void {
    if (!renewing.delete(holding)) return;
    holding.lose(why);
    report(why, holding.job);
  }

  function renew(): void {
    for (const holding of renewing) {
      if (Date.now() < holding.renewedAt + ttr * 1000) void touch(holding);
      else lose(holding, new JobgateError({ code: "stale_receipt", detail: "The job's reservation ran out." }));
    }
  }

  function stop(): void {
    stopping.abort();
    wake();
    abandon ??= setTimeout(() => abandoning.abort(), Math.max(0, polledAt + YOUNG_POLL_MS - Date.now()));
  }

  const forget = onAbort(signal, stop);
  const heartbeat = setInterval(renew, (ttr * 1000) / 3);
  const polling = poll();
  const done = polling.finally(async () => {
    while (held > 0) await change();
    clearTimeout(abandon);
    clearInterval(heartbeat);
    forget();
  });
  return Object.assign(done, {
    stop() {
      stop();
      return done;
    },
  });
}
