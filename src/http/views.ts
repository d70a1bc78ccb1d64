import { isUtf8 } from "node:buffer";
import type { Grant } from "../access/grant.ts";
import type * as backend from "../backends/backend.ts";
import type * as stored from "../backends/job.ts";
import type { Queue } from "../gateway/queue.ts";
import type { Counts, Job, ReservedJob } from "./types.ts";

// What the API shows of jobs and queues. A field that is `undefined` is left out of the JSON.

export function pathOf(queue: string, id: string): string {
  return `/v1/queues/${encodeURIComponent(queue)}/jobs/${id}`;
}

export function urlOf(queue: string, { id, receipt }: stored.Reserved): string {
  return `${pathOf(queue, id)}?receipt=${receipt}`;
}

export function showJob(queue: string, job: stored.Job): Job {
  const encoding = isUtf8(job.body) ? "utf8" : "base64";
  return {
    id: job.id,
    queue,
    state: job.state as Job["state"],
    body: job.body.toString(encoding),
    encoding,
    contentType: job.contentType || undefined,
    priority: job.priority,
    key: job.key || undefined,
    attempts: job.attempts,
    ttr: job.ttrMs ? job.ttrMs / 1000 : undefined,
    keep: job.keepMs ? job.keepMs / 1000 : undefined,
    meta: job.meta ? JSON.parse(job.meta) : undefined,
    createdAt: showTime(job.createdAt),
    readyAt: showTime(job.readyAt),
    reservedUntil: showTime(job.reservedUntil),
    buriedAt: showTime(job.buriedAt),
    reason: job.reason || undefined,
    progress: job.progress,
    stats: job.stats,
  };
}

/** A reason is a worker's error message, which is not for the page that put the job. */
export function showJobTo(grant: Grant, queue: string, job: stored.Job): Job {
  return showJob(queue, grant.key === undefined ? job : { ...job, reason: undefined });
}

export function showReserved(queue: string, job: stored.Reserved): ReservedJob {
  const shown = showJob(queue, job) as ReservedJob;
  shown.receipt = job.receipt;
  shown.url = urlOf(queue, job);
  return shown;
}

export function showCounts(queue: Queue, counts: backend.Counts, waiting: number): Counts {
  const { ready, delayed, reserved, buried, keys, dropped, paused, oldestReadyAgeMs, stats } = counts;
  return {
    name: queue.name,
    backend: queue.mount.name,
    ready,
    delayed,
    reserved,
    buried,
    keys,
    waiting,
    dropped,
    paused,
    oldestReadyAge: oldestReadyAgeMs && oldestReadyAgeMs / 1000,
    stats,
  };
}

/** Spelling a date is the dearest part of showing a job, and the jobs of a busy queue share a few milliseconds. */
const spelledTimes = new Map<number, string>();

function showTime(at: number | undefined): string | undefined {
  if (!at) return undefined;
  let spelled = spelledTimes.get(at);
  if (spelled === undefined) {
    if (spelledTimes.size >= 1000) spelledTimes.clear();
    spelled = new Date(at).toISOString();
    spelledTimes.set(at, spelled);
  }
  return spelled;
}
