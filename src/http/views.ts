import { StringDecoder } from "node:string_decoder";
import type { FastifyRequest } from "fastify";
import type { Grant } from "../access/grant.ts";
import type * as stored from "../backends/job.ts";
import { readExtras } from "../gateway/extras.ts";
import { waitersOf } from "../gateway/flows/links.ts";
import type { Overview } from "../gateway/overview.ts";
import type { Queue } from "../gateway/queue.ts";
import type { Failing } from "../push/breaker.ts";
import { encodeBody } from "./body-encoding.ts";
import type { Counts, Job, ReservedJob } from "./types.ts";

// What the API shows of jobs and queues. A field that is `undefined` is left out of the JSON.

/** The path under which a proxy serves the gateway. It shapes only its own caller's answer, so it needs no trust. */
export function prefixOf({ raw: { headers } }: FastifyRequest): string {
  const prefix = headers["x-forwarded-prefix"] as string | undefined;
  if (prefix === undefined || !/^(\/[\w.~%-]+){1,20}\/?$/.test(prefix)) return "";
  return prefix.replace(/\/$/, "");
}

export function pathOf(request: FastifyRequest, queue: string, id: string): string {
  return `${prefixOf(request)}/v1/queues/${encodeURIComponent(queue)}/jobs/${id}`;
}

export function urlOf(request: FastifyRequest, queue: string, { id, receipt }: stored.Reserved): string {
  return `${pathOf(request, queue, id)}?receipt=${receipt}`;
}

export function showJob(queue: string, job: stored.Job): Job {
  const { body, encoding } = encodeBody(job.body);
  const { from, after } = readExtras(job);
  return {
    id: job.id,
    queue,
    state: job.state,
    body,
    encoding,
    bodyBytes: job.bodyBytes,
    contentType: job.contentType || undefined,
    priority: job.priority,
    key: job.key || undefined,
    unique: job.unique || undefined,
    attempts: job.attempts,
    maxAttempts: job.maxAttempts || undefined,
    ttr: showDuration(job.ttrMs),
    ttl: showDuration(job.ttlMs),
    keep: showDuration(job.keepMs),
    meta: job.meta ? JSON.parse(job.meta) : undefined,
    createdAt: showTime(job.createdAt),
    readyAt: showTime(job.readyAt),
    reservedUntil: showTime(job.reservedUntil),
    worker: job.worker || undefined,
    expiresAt: showTime(job.expiresAt),
    finishedAt: showTime(job.finishedAt),
    buriedAt: showTime(job.buriedAt),
    reason: job.reason || undefined,
    failures: job.failures?.length ? job.failures.map(({ at, reason }) => ({ at: showTime(at)!, reason })) : undefined,
    from,
    after,
    waitingFor: job.state === "pending" ? job.lacks?.flatMap((signal) => after?.[signal]?.name ?? []) : undefined,
    before: job.notify ? waitersOf(job).map(({ queue, id }) => ({ queue, id })) : undefined,
    progress: job.progress,
    stats: job.stats,
  };
}

/** Workers' errors and names, and other queues' jobs, are not for the page that put the job. */
export function showJobTo(grant: Grant, queue: string, job: stored.Job): Job {
  const shown = showJob(queue, job);
  if (grant.key === undefined) return shown;
  const { reason, failures, worker, from, after, waitingFor, before, ...own } = shown;
  return own;
}

/** The job with at most `maxBytes` of its body. Text is cut between characters, so that it stays text. */
export function withBodyStart(job: stored.Job, maxBytes: number | undefined): stored.Job {
  const bodyBytes = job.bodyBytes ?? job.body.length;
  if (maxBytes === undefined || bodyBytes <= maxBytes) return { ...job, bodyBytes: undefined };
  const start = job.body.subarray(0, maxBytes);
  const asText = Buffer.from(new StringDecoder().write(start));
  return { ...job, bodyBytes, body: asText.equals(start.subarray(0, asText.length)) ? asText : start };
}

export function showReserved(request: FastifyRequest, queue: string, job: stored.Reserved): ReservedJob {
  const shown = showJob(queue, job) as ReservedJob;
  shown.receipt = job.receipt;
  shown.url = urlOf(request, queue, job);
  return shown;
}

export function showCounts(queue: Queue, counts: Overview, waiting: number, failing?: Failing): Counts {
  const {
    ready,
    delayed,
    reserved,
    buried,
    pending = 0,
    keys,
    dropped,
    paused,
    heldBy,
    oldestReadyAgeMs,
    stats,
  } = counts;
  return {
    name: queue.name,
    backend: queue.mount.name,
    ready,
    delayed,
    reserved,
    buried,
    pending,
    keys,
    waiting,
    dropped,
    paused,
    pausedUntil: showTime(counts.pausedUntil),
    throttled: heldBy && true,
    heldBy,
    outbox: counts.outbox || undefined,
    stranded: counts.stranded,
    push: failing && { failingSince: showTime(failing.since)!, lastError: failing.lastError },
    oldestReadyAge: oldestReadyAgeMs && oldestReadyAgeMs / 1000,
    stats,
  };
}

const showDuration = (ms: number | undefined): number | undefined => (ms ? ms / 1000 : undefined);

/** Formatting a date is the costliest part of showing a job, and the jobs of a busy queue share a few milliseconds. */
const formattedTimes = new Map<number, string>();

function showTime(at: number | undefined): string | undefined {
  if (!at) return undefined;
  let formatted = formattedTimes.get(at);
  if (formatted === undefined) {
    if (formattedTimes.size >= 1000) formattedTimes.clear();
    formatted = new Date(at).toISOString();
    formattedTimes.set(at, formatted);
  }
  return formatted;
}
