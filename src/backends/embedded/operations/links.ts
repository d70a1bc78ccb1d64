import type { Links } from "../../job.ts";
import { withIds } from "../../links.ts";
import { formatId } from "../state/ids.ts";
import { changeDetails, detailsOf, type JobRecord } from "../state/record.ts";

/** The signals that completed jobs owe, by the sequence number of each waiter. */
export type OwedSignals = Map<number, number[]>;

export function setLinks(job: JobRecord, { notify, waiters }: Links): void {
  const idAt = (distance: number): string => formatId(job.seq + distance);
  changeDetails(job, {
    extras: withIds(detailsOf(job).extras, idAt),
    notify: withIds(notify, idAt),
    waiters: waiters.length > 0 ? waiters : undefined,
  });
}

export function addOwedSignals(owed: OwedSignals, completed: JobRecord): void {
  for (const [distance, signal] of detailsOf(completed).waiters ?? []) {
    const seq = completed.seq + distance;
    if (!owed.get(seq)?.push(signal)) owed.set(seq, [signal]);
  }
}
