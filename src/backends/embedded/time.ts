import { fallDue, remove, timeOut } from "./changes.ts";
import { SLICE } from "./layout.ts";
import { canExpire, type Ledger } from "./ledger.ts";
import type { JobRecord } from "./record.ts";

const expire = (queue: Ledger, job: JobRecord): void => remove(queue, job, "dropped");

const steps = [
  ["reserved", timeOut],
  ["delayed", fallDue],
  ["ttl", expire],
] as const;

/** Moves a slice of what is due, and returns whether that was all of it. */
export function advance(queue: Ledger): boolean {
  if (queue.header.dueAt > queue.now) return true;
  let left = SLICE;
  let dueAt = Infinity;
  for (const [index, change] of steps) {
    const set = queue.timed[index];
    let entry = set.first();
    for (; entry && entry.score <= queue.now; entry = set.first()) {
      if (left-- === 0) return false;
      change(queue, queue.jobs.read(entry.seq)!);
    }
    dueAt = Math.min(dueAt, entry?.score ?? Infinity);
  }
  queue.header.dueAt = dueAt;
  return true;
}

/** Reads a job with all that is due to it applied, however far behind `advance` is. */
export function find(queue: Ledger, seq: number): JobRecord | undefined {
  const job = queue.jobs.read(seq);
  if (!job) return undefined;
  if (job.state === "reserved" && job.time <= queue.now) timeOut(queue, job);
  if (job.state === "delayed" && job.time <= queue.now) {
    fallDue(queue, job);
    // Its own trim may have dropped it.
    return find(queue, seq);
  }
  return dropIfExpired(queue, job) ? undefined : job;
}

export function dropIfExpired(queue: Ledger, job: JobRecord): boolean {
  const expired = canExpire(job) && job.expiresAt <= queue.now;
  if (expired) expire(queue, job);
  return expired;
}

/** How long until time alone may give a reserve a job. */
export function nextDueMs(queue: Ledger): number | undefined {
  const { header, timed, now } = queue;
  const soonest = (index: keyof typeof timed) => timed[index].first()?.score ?? Infinity;
  const dueAt = Math.min(
    header.reserved > 0 ? soonest("reserved") : Infinity,
    header.delayed > 0 ? soonest("delayed") : Infinity,
    queue.paused ? header.pausedUntil : Infinity,
    // Ready jobs that can't be had are blocked, perhaps by a delayed job whose ttl will free its slot.
    header.ready > 0 && !queue.paused ? soonest("ttl") : Infinity,
  );
  return dueAt === Infinity ? undefined : Math.max(dueAt - now, 0);
}
