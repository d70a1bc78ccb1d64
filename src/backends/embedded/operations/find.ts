import { canExpire, type QueueState } from "../state/queue-state.ts";
import type { JobRecord } from "../state/record.ts";
import { holderOf, type UniqueValue } from "../state/unique.ts";
import { expire, fallDue, timeOut } from "./transitions.ts";

/** Reads a job with all that is due to it applied, however far behind `advance` is. */
export function find(queue: QueueState, seq: number): JobRecord | undefined {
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

/** The job that has a `unique` value. */
export function findUnique(queue: QueueState, value: UniqueValue): JobRecord | undefined {
  const seq = holderOf(queue, value);
  const job = seq === undefined ? undefined : find(queue, seq);
  return job?.attempts === 0 ? job : undefined;
}

export function dropIfExpired(queue: QueueState, job: JobRecord): boolean {
  const expired = canExpire(job) && job.expiresAt <= queue.now;
  if (expired) expire(queue, job);
  return expired;
}
