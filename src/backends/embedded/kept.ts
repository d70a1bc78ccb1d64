// What outlives a job for a while: its outcome and its idempotency record. Each starts with the time that it ends.
import type { Job, Payload } from "../job.ts";
import { SLICE, table, under } from "./layout.ts";
import type { Ledger } from "./ledger.ts";
import { type JobRecord, mostRecordBytes, readRecord, writeRecord } from "./record.ts";
import { type Tuple, TupleReader, writerFor } from "./tuple.ts";

export function keepOutcome(queue: Ledger, job: JobRecord, result: Payload | undefined): void {
  job.time = queue.now + job.keepMs;
  const record = writerFor(mostRecordBytes(job));
  writeRecord(job, record);
  const parts: Tuple = [job.time, Buffer.from(record.written())];
  if (result) parts.push(result.body, result.contentType);
  keep(queue, [queue.name, table.outcomes, job.seq], parts);
  if (typeof job.body === "number") queue.store.expiry.schedule([queue.name, table.bodies, job.seq], job.time);
  queue.news.followedSeqs.push(job.seq);
}

export function readOutcome(queue: Ledger, seq: number): Job | undefined {
  const parts = readLive(queue, [queue.name, table.outcomes, seq]);
  if (!parts) return undefined;
  const [, record, body, contentType] = parts as [number, Buffer, Buffer?, string?];
  return {
    ...queue.show(readRecord(seq, new TupleReader(record))),
    result: body && { body, contentType: contentType! },
  };
}

/** Removes a slice of both kinds before their time, and returns whether there may be more. */
export function forgetSlice(queue: Ledger): boolean {
  const { db, name, store } = queue;
  const { start } = under([name, table.idempotency]);
  const { end } = under([name, table.outcomes]);
  const keys: Tuple[] = [...db.getKeys({ start, end, limit: SLICE })];
  for (const key of keys) {
    // Only the first bytes are wanted, and a result can be large.
    const time = new TupleReader(db.getBinaryFast(key)!).number();
    store.expiry.removeNow(key, time);
    if (key[1] !== table.outcomes) continue;
    store.expiry.removeNow(key.with(1, table.bodies), time);
    queue.news.followedSeqs.push(key[2] as number);
  }
  return keys.length === SLICE;
}

export function keep(queue: Ledger, key: Tuple, parts: Tuple): void {
  queue.db.put(key, parts);
  queue.store.expiry.schedule(key, parts[0] as number);
}

export function readLive(queue: Ledger, key: Tuple): Tuple | undefined {
  const parts = queue.db.get(key);
  return parts && (parts[0] as number) > queue.now ? parts : undefined;
}
