import type { Links } from "../../job.ts";
import { formatId } from "../state/ids.ts";
import { changeDetails, detailsOf, type JobRecord } from "../state/record.ts";

/** The signals that completed jobs owe, by the sequence number of each waiter. */
export type OwedSignals = Map<number, number[]>;

export function setLinks(job: JobRecord, { notify, waiters }: Links): void {
  const withIds = (text: string | undefined): string | undefined =>
    text?.replace(/"id":(-?\d+)/g, (_, distance) => `"id":"${formatId(job.seq + Number(distance))}"`);
  changeDetails(job, {
    extras: withIds(detailsOf(job).extras),
    notify: withIds(notify),
    waiters: waiters.length > 0 ? waiters : undefined,
  });
}

export function addOwedSignals(owed: OwedSignals, completed: JobRecord): void {
  for (const [distance, signal] of detailsOf(completed).waiters ?? []) {
    const seq = completed.seq + distance;
    if (!owed.get(seq)?.push(signal)) owed.set(seq, [signal]);
  }
}
