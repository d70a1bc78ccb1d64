import type { Job } from "../../job.ts";
import { readBody } from "./bodies.ts";
import { formatId } from "./ids.ts";
import { hasEnded } from "./outcomes.ts";
import type { QueueState } from "./queue-state.ts";
import { bodyBytes, detailsOf, type JobRecord, NO_PROGRESS } from "./record.ts";

/** A stored job, as the gateway gets it. */
export function show(queue: QueueState, job: JobRecord, bodyStartBytes = Infinity): Job {
  const { state } = job;
  const details = detailsOf(job);
  const wait = state === "pending" ? details.wait : undefined;
  return {
    id: formatId(job.seq),
    state,
    body: readBody(queue, job, bodyStartBytes),
    bodyBytes: bodyBytes(job) > bodyStartBytes ? bodyBytes(job) : undefined,
    contentType: job.contentType,
    priority: job.priority,
    key: job.key,
    unique: job.unique,
    attempts: job.attempts,
    tries: job.attempts - job.attemptsAtKick,
    maxAttempts: job.maxAttempts,
    edits: details.edits ?? 0,
    ttrMs: job.ttrMs,
    ttlMs: job.ttlMs,
    keepMs: job.keepMs,
    delayMs: wait?.delayMs,
    at: wait?.at,
    meta: job.meta,
    extras: details.extras,
    notify: details.notify,
    lacks: wait?.lacks,
    createdAt: job.createdAt,
    readyAt: job.readyAt,
    firstReservedAt: job.firstReservedAt,
    reservedUntil: state === "reserved" ? job.time : 0,
    worker: job.worker,
    buriedAt: state === "buried" ? job.time : 0,
    finishedAt: hasEnded(state) ? job.time : 0,
    expiresAt: job.expiresAt,
    reason: job.reason,
    failures: details.failures,
    progress: job.progress === NO_PROGRESS ? undefined : job.progress,
  };
}
