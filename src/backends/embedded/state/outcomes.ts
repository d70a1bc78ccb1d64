// Jobs that have ended and are kept. Each has a record, an entry in the history, and perhaps a body and a result.
import { type Outcome, outcomes, type Payload, type State } from "../../job.ts";
import type { Db } from "../disk/db.ts";
import { table } from "../disk/layout.ts";
import { type Key, LAST, TupleReader, writerFor } from "../disk/tuple.ts";
import type { QueueState } from "./queue-state.ts";
import { type JobRecord, mostRecordBytes, readRecord, stateCodes, writeRecord } from "./record.ts";
import type { Entry } from "./sorted-set.ts";

export const hasEnded = (state: State | Outcome): state is Outcome => outcomes.includes(state as Outcome);

const historyKey = (queue: string, job: JobRecord): Key => [
  table.history,
  queue,
  stateCodes[job.state],
  job.time,
  job.seq,
];
const keptUntil = (job: JobRecord): number => job.time + job.keepMs;

/** The job's `state` is its outcome, and its `time` when it ended. */
export function keepOutcome({ db, name, shared }: QueueState, job: JobRecord, result: Payload | undefined): void {
  const key = [table.outcomes, name, job.seq];
  const writer = writerFor(mostRecordBytes(job));
  writeRecord(job, writer);
  db.putBytes(key, writer.written());
  db.put(historyKey(name, job), []);
  if (result) db.put([table.results, name, job.seq], [result.body, result.contentType]);
  shared.expiry.schedule(key, keptUntil(job));
}

function readStored(db: Db, queue: string, seq: number): JobRecord | undefined {
  const bytes = db.getBinary([table.outcomes, queue, seq]);
  return bytes && readRecord(seq, new TupleReader(bytes));
}

export function readOutcome({ db, name, now }: QueueState, seq: number): JobRecord | undefined {
  const job = readStored(db, name, seq);
  return job && keptUntil(job) > now ? job : undefined;
}

export function readResult({ db, name }: QueueState, seq: number): Payload | undefined {
  const parts = db.get([table.results, name, seq]);
  return parts && { body: parts[0] as Buffer, contentType: parts[1] as string };
}

/** Newest first, from behind `after`. */
export function* history({ db, name }: QueueState, outcome: Outcome, after: Entry | undefined): Generator<Entry> {
  const prefix = [table.history, name, stateCodes[outcome]];
  const start = after ? [...prefix, after.score, after.seq] : [...prefix, LAST];
  for (const key of db.getKeys({ start, end: prefix, reverse: true, exclusiveStart: true })) {
    yield { score: key.at(-2), seq: key.at(-1) };
  }
}

/** For `Expiry`, which has come to this key of `table.outcomes`. */
export function removeOutcome(db: Db, key: Key): void {
  const [, queue, seq] = key as [number, string, number];
  const job = readStored(db, queue, seq)!;
  db.remove(key);
  db.remove(historyKey(queue, job));
  if (job.state === "completed") db.remove([table.results, queue, seq]);
  if (typeof job.body === "number") db.remove([table.bodies, queue, seq]);
}

/** Removes up to `limit` outcomes of jobs that were put before `mark`, and returns how many. */
export function forgetOutcomes(queue: QueueState, mark: number, limit: number): number {
  const { db, name } = queue;
  const keys = [...db.getKeys({ start: [table.outcomes, name], end: [table.outcomes, name, mark], limit })];
  for (const key of keys) {
    queue.shared.expiry.removeNow(key, keptUntil(readStored(db, name, key[2])!));
    queue.announcements.followedSeqs.push(key[2]);
  }
  return keys.length;
}
