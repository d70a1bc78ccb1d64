// Each change of a job's state, by the names and rules of docs/rules.md.
import { randomInt } from "node:crypto";
import type { Outcome, Payload } from "../job.ts";
import { keepOutcome } from "./kept.ts";
import { table } from "./layout.ts";
import type { Ledger } from "./ledger.ts";
import { type JobRecord, NEW_SLOT, NO_PROGRESS, NO_SLOT, OLD_SLOT } from "./record.ts";

const DAY_MS = 86_400_000;

export function trim(queue: Ledger, key: string): void {
  const { maxPerKey } = queue.rules;
  if (maxPerKey === 0 || key === "") return;
  const line = queue.lines.of(key);
  if (line.ready - line.readyWithSlot > maxPerKey) {
    remove(queue, queue.jobs.read(line.jobs.firstOfLastScore().seq)!, "dropped");
  }
}

export function reserve(queue: Ledger, job: JobRecord, ttrMs: number | undefined): void {
  queue.leave(job);
  if (job.slot !== NO_SLOT) {
    job.slot = OLD_SLOT;
  } else if (queue.rules.keyConcurrency > 0 && job.key !== "") {
    job.slot = NEW_SLOT;
    queue.lines.countSlot(job.key, 1);
  }
  job.attempts++;
  job.progress = NO_PROGRESS;
  job.receipt = randomInt(1, 2 ** 48);
  job.reservationMs = ttrMs ?? (job.ttrMs || queue.rules.ttrMs);
  queue.enter(job, "reserved", queue.now + job.reservationMs);
}

export function unreserve(queue: Ledger, job: JobRecord): void {
  queue.leave(job);
  if (job.slot === NEW_SLOT) freeSlot(queue, job);
  job.attempts--;
  job.receipt = 0;
  queue.enter(job, "ready", job.readyAt);
  queue.lines.sendToFront(job.key);
}

export function release(queue: Ledger, job: JobRecord, delayMs: number | undefined, reason: string): void {
  job.receipt = 0;
  if (isOutOfAttempts(queue, job)) {
    bury(queue, job, reason || "out of attempts");
    return;
  }
  queue.leave(job);
  job.reason = reason;
  const waitMs = delayMs ?? queue.rules.backoffMs(job.attempts - job.attemptsAtKick);
  queue.enter(job, waitMs > 0 ? "delayed" : "ready", queue.now + waitMs);
}

export function timeOut(queue: Ledger, job: JobRecord): void {
  queue.news.effects.timedOut++;
  if (isOutOfAttempts(queue, job)) {
    bury(queue, job, "out of attempts: its reservation ran out", job.time);
    return;
  }
  queue.leave(job);
  job.reason = "its reservation ran out";
  queue.enter(job, "ready", job.time);
}

export function bury(queue: Ledger, job: JobRecord, reason: string, time = queue.now): void {
  queue.leave(job);
  freeSlot(queue, job);
  job.reason = reason;
  queue.enter(job, "buried", time);
  queue.news.effects.buried++;
}

export function touch(queue: Ledger, job: JobRecord, ttrMs: number | undefined, progress: number | undefined): void {
  queue.leave(job);
  job.reservationMs = ttrMs ?? job.reservationMs;
  job.progress = progress ?? job.progress;
  queue.enter(job, "reserved", queue.now + job.reservationMs);
}

export function kick(queue: Ledger, job: JobRecord): void {
  queue.leave(job);
  job.attemptsAtKick = job.attempts;
  job.expiresAt = job.ttlMs && queue.now + job.ttlMs;
  queue.enter(job, "ready", queue.now);
}

export function fallDue(queue: Ledger, job: JobRecord): void {
  queue.leave(job);
  queue.enter(job, "ready", job.time);
  // A job with attempts was delayed by a release, not by its put. One whose ttl ran out first never arrived.
  const expiredFirst = job.expiresAt > 0 && job.expiresAt < job.readyAt;
  if (job.attempts === 0 && !expiredFirst) trim(queue, job.key);
}

export function remove(queue: Ledger, job: JobRecord, outcome: Outcome, result?: Payload): void {
  const { db, name, header } = queue;
  queue.leave(job);
  freeSlot(queue, job);
  job.state = outcome;
  queue.jobs.write(job.seq, undefined);
  if (job.unique !== "") {
    // Once this job was reserved, a newer one may have taken the value over.
    const key = [name, table.unique, job.key, job.unique];
    if (db.get(key)?.[0] === job.seq) db.remove(key);
  }
  if (job.keepMs > 0) keepOutcome(queue, job, result);
  else if (typeof job.body === "number") db.remove([name, table.bodies, job.seq]);
  if (outcome === "dropped") {
    header.dropped = queue.dropped + 1;
    header.droppedUntil = queue.now + DAY_MS;
    queue.news.effects.dropped++;
  }
}

function freeSlot(queue: Ledger, job: JobRecord): void {
  if (job.slot === NO_SLOT) return;
  job.slot = NO_SLOT;
  queue.lines.countSlot(job.key, -1);
  queue.news.wakes = true;
}

function isOutOfAttempts(queue: Ledger, job: JobRecord): boolean {
  const maxAttempts = job.maxAttempts || queue.rules.maxAttempts;
  return maxAttempts > 0 && job.attempts - job.attemptsAtKick >= maxAttempts;
}
