// For each `unique` value of a key, the last job that took it.
import { part, queueKey } from "../disk/layout.ts";
import type { QueueState } from "./queue-state.ts";
import type { JobRecord } from "./record.ts";

export type UniqueValue = Pick<JobRecord, "key" | "unique">;

const keyOf = (queue: QueueState, { key, unique }: UniqueValue) => queueKey(queue.name, part.unique, key, unique);

export const holderOf = (queue: QueueState, value: UniqueValue): number | undefined =>
  queue.db.get(keyOf(queue, value))?.[0] as number | undefined;

export function takeUnique(queue: QueueState, value: UniqueValue, seq: number): void {
  if (value.unique !== "") queue.db.put(keyOf(queue, value), [seq]);
}

export function freeUnique(queue: QueueState, job: JobRecord): void {
  // Once this job was reserved, a newer one may have taken the value over.
  if (job.unique !== "" && holderOf(queue, job) === job.seq) queue.db.remove(keyOf(queue, job));
}
