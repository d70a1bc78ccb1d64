import { Problem, type Result } from "../../../errors/problem.ts";
import type { NewJob, Past, Stored } from "../../job.ts";
import { queueFull, refusal } from "../../refusals.ts";
import { storeBody } from "../state/bodies.ts";
import { waitingJobs } from "../state/header.ts";
import { IdempotencyRecords, type Original, scoped } from "../state/idempotency.ts";
import { formatId } from "../state/ids.ts";
import type { QueueState } from "../state/queue-state.ts";
import { changeDetails, type JobRecord, newRecord } from "../state/record.ts";
import { takeUnique } from "../state/unique.ts";
import { findUnique } from "./find.ts";
import { setLinks } from "./links.ts";
import { continueWait, endOfWait, schedule, startTtl, trim } from "./transitions.ts";

/** What is to become of one job of a group. */
export interface Verdict {
  seq: number;
  duplicateBy?: "idempotency" | "unique";
  takesUnique?: boolean;
}

/** About what a job's record and index entries take, on pages that are half full. */
const OVERHEAD_BYTES = 1024;

export function putGroups(queue: QueueState, groups: NewJob[][]): Result<Result<Stored[]>[]> {
  for (const jobs of groups) {
    const full = takeRoom(queue, jobs);
    if (full) return full;
  }
  const records = new IdempotencyRecords(queue);
  const results = groups.map((jobs) => {
    const verdicts = checkGroup(queue, records, jobs);
    return verdicts instanceof Problem ? verdicts : storeGroup(queue, records, jobs, verdicts);
  });
  records.save();
  return results;
}

export function takeRoom({ shared }: QueueState, jobs: NewJob[]): Problem | undefined {
  let bytes = 0;
  for (const job of jobs) bytes += job.body.length + job.meta.length + (job.extras?.length ?? 0) + OVERHEAD_BYTES;
  return bytes === 0 || shared.room.take("jobs", bytes) ? undefined : shared.health.full("its disk has almost no room");
}

/** Decides on every job of a group before any is stored, so that a refusal leaves nothing to undo. */
export function checkGroup(queue: QueueState, records: IdempotencyRecords, jobs: NewJob[]): Result<Verdict[]> {
  const verdicts: Verdict[] = [];
  // What the group's own earlier jobs will have stored.
  let originals: Map<string, Original> | undefined;
  let holders: Map<string, number | undefined> | undefined;
  let waiting = 0;
  for (const [item, job] of jobs.entries()) {
    const { key, unique, idempotency, past } = job;
    const position = idempotency ? `${idempotency.position} ${scoped(key, idempotency.key)}` : "";
    const original = idempotency && (originals?.get(position) ?? records.find(key, idempotency));
    if (original) {
      if (original.digest !== idempotency.digest) return refusal("idempotency_conflict", item);
      verdicts.push({ seq: original.seq, duplicateBy: "idempotency" });
      continue;
    }
    const holder = unique === "" ? undefined : (holders?.get(scoped(key, unique)) ?? findUnique(queue, job)?.seq);
    const isDuplicate = holder !== undefined && !past;
    const seq = isDuplicate ? holder : queue.shared.sequence.next();
    const takesUnique = unique !== "" && holder === undefined;
    verdicts.push(isDuplicate ? { seq, duplicateBy: "unique" } : { seq, takesUnique });
    if (!isDuplicate && !past?.buriedAt) waiting++;
    if (takesUnique && !past?.attempts) holders = (holders ?? new Map()).set(scoped(key, unique), seq);
    if (idempotency) originals = (originals ?? new Map()).set(position, { seq, digest: idempotency.digest });
  }
  const { maxLength } = queue.rules;
  const overflows = maxLength > 0 && waiting > 0 && waitingJobs(queue.header) + waiting > maxLength;
  return overflows ? queueFull(maxLength, jobs.length) : verdicts;
}

export function storeGroup(
  queue: QueueState,
  records: IdempotencyRecords,
  jobs: NewJob[],
  verdicts: Verdict[],
): Stored[] {
  return jobs.map((job, item) => {
    const { seq, duplicateBy, takesUnique } = verdicts[item]!;
    if (job.idempotency && duplicateBy !== "idempotency") records.add(job.key, job.idempotency, seq);
    if (takesUnique) takeUnique(queue, job, seq);
    if (!duplicateBy) put(queue, job, seq);
    return { id: formatId(seq), duplicate: duplicateBy !== undefined };
  });
}

/** Gives a record the body and options of a new job. */
export function setContent(queue: QueueState, record: JobRecord, job: NewJob): void {
  record.priority = job.priority;
  record.maxAttempts = job.maxAttempts;
  record.ttrMs = job.ttrMs;
  record.ttlMs = job.ttlMs;
  record.keepMs = job.keepMs;
  record.key = job.key;
  record.unique = job.unique;
  record.contentType = job.contentType;
  record.meta = job.meta;
  if (job.extras || record.details) changeDetails(record, { extras: job.extras || undefined });
  storeBody(queue, record, job.body);
}

function put(queue: QueueState, job: NewJob, seq: number): void {
  const { now } = queue;
  const { past, signals, links } = job;
  const record = newRecord(seq, now);
  const readyAt = endOfWait(now, job);
  const trims = !past && !links;
  setContent(queue, record, job);
  startTtl(record, now);
  if (links) setLinks(record, links);
  if (past) setPast(record, past);
  if (past?.buriedAt) {
    queue.enter(record, "buried", past.buriedAt);
  } else if (signals) {
    record.readyAt = record.expiresAt = 0;
    const lacks = Array.from({ length: signals }, (_, signal) => signal);
    continueWait(queue, record, { lacks, delayMs: job.delayMs, at: job.at });
  } else if (readyAt > now) {
    schedule(queue, record, readyAt, trims);
  } else {
    queue.enter(record, "ready", record.readyAt);
    if (trims) trim(queue, job.key);
  }
}

function setPast(record: JobRecord, past: Past): void {
  record.attempts = past.attempts ?? 0;
  record.attemptsAtKick = record.attempts - (past.tries ?? 0);
  record.createdAt = past.createdAt || record.createdAt;
  record.readyAt = past.readyAt || record.readyAt;
  record.expiresAt = past.expiresAt || record.expiresAt;
  record.reason = past.reason ?? "";
  if (past.failures?.length) changeDetails(record, { failures: past.failures });
}
