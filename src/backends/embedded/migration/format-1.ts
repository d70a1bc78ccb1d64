// Reads a store as jobgate 0.1.0 wrote it.
import type { Payload } from "../../job.ts";
import { type Lmdb, openLmdb } from "../disk/lmdb.ts";
import { type Tuple, TupleReader, TupleWriter } from "../disk/tuple.ts";
import { type JobRecord, newRecord, readNumberOrBytes, stateOfCode } from "../state/record.ts";

/** The store's own keys start with one of these. */
const storeTable = { sequence: 1, headers: 2 };
/** A queue's keys start with its name, and then one of these. The other tables are indexes, which are built anew. */
const table = { jobs: 0, index: 3, bodies: 8, unique: 9, idempotency: 10, outcomes: 11 };
/** Where a header has the fields that can't be worked out from the jobs. */
const HEADER_PAUSE_AND_DROPS = 9;

export type Item = { queue: string; bytes: number } & (
  | { is: "header"; pausedUntil: number; dropped: number; droppedUntil: number }
  | { is: "job"; job: JobRecord }
  // A queue's turns come after its jobs, from the front to the back.
  | { is: "turn"; key: string }
  | { is: "body"; seq: number; body: Buffer }
  | { is: "unique"; key: string; unique: string; seq: number }
  | { is: "idempotency"; key: string; idempotencyKey: string; record: Tuple }
  | { is: "outcome"; job: JobRecord; result: Payload | undefined }
);

export function openFormat1(file: string): Lmdb {
  return openLmdb(file, {
    keyEncoder: {
      writeKey: (key: Tuple, target: Buffer, start: number) => new TupleWriter(target, start).tuple(key).at,
      readKey: (source: Buffer, start: number, end: number) => new TupleReader(source, start).tuple(end),
    },
  } as object);
}

export const lastSequence = (db: Lmdb): number => (db.get([storeTable.sequence])?.[0] ?? 0) as number;

export function* readItems(db: Lmdb): Generator<Item> {
  for (const { key, value } of db.getRange({ start: [storeTable.headers], end: [storeTable.headers + 1] })) {
    const [pausedUntil, dropped, droppedUntil] = value.slice(HEADER_PAUSE_AND_DROPS) as [number, number, number];
    yield { is: "header", queue: key[1], bytes: 0, pausedUntil, dropped, droppedUntil };
  }
  // Names sort behind the store's own keys, from the empty one on.
  for (let queue = ""; ; ) {
    const [key] = db.getKeys({ start: [queue, Infinity], limit: 1 });
    if (!key) return;
    queue = key[0];
    yield* readQueue(db, queue);
  }
}

function* readQueue(db: Lmdb, queue: string): Generator<Item> {
  const range = (of: number) => ({ start: [queue, of], end: [queue, of + 1] });
  for (const { key, value } of db.getRange(range(table.jobs))) {
    for (let at = 0; at < value.length; at += 2) {
      const record = value[at + 1] as Buffer;
      yield { is: "job", queue, bytes: record.length, job: readJob(key[2] + value[at], record) };
    }
  }
  const turns = Array.from(db.getRange(range(table.index)), ({ key, value }) => ({ turn: key[4], key: value[0] }));
  for (const { key } of turns.sort((a, b) => a.turn - b.turn))
    yield { is: "turn", queue, bytes: 0, key: key as string };
  for (const key of db.getKeys(range(table.bodies))) {
    const body = db.getBinary(key)!;
    yield { is: "body", queue, bytes: body.length, seq: key[2], body };
  }
  for (const { key, value } of db.getRange(range(table.unique))) {
    yield { is: "unique", queue, bytes: 0, key: key[2], unique: key[3], seq: value[0] as number };
  }
  for (const { key, value } of db.getRange(range(table.idempotency))) {
    yield { is: "idempotency", queue, bytes: value.length, key: key[2], idempotencyKey: key[3], record: value };
  }
  for (const { key, value } of db.getRange(range(table.outcomes))) {
    const [keptUntil, record, body, contentType] = value as [number, Buffer, Buffer?, string?];
    const job = readJob(key[2], record);
    job.time = keptUntil - job.keepMs;
    const result = body && { body, contentType: contentType! };
    yield { is: "outcome", queue, bytes: record.length + (body?.length ?? 0), job, result };
  }
}

function readJob(seq: number, record: Buffer): JobRecord {
  const reader = new TupleReader(record);
  const job = newRecord(seq, 0);
  job.state = stateOfCode[reader.number()]!;
  job.priority = reader.number();
  job.attempts = reader.number();
  job.attemptsAtKick = reader.number();
  job.maxAttempts = reader.number();
  job.slot = reader.number() as JobRecord["slot"];
  job.receipt = reader.number();
  job.progress = reader.number();
  job.ttrMs = reader.number();
  job.reservationMs = reader.number();
  job.ttlMs = reader.number();
  job.keepMs = reader.number();
  job.createdAt = reader.number();
  job.readyAt = reader.number();
  job.time = reader.number();
  job.expiresAt = reader.number();
  job.key = reader.text();
  job.unique = reader.text();
  job.contentType = reader.text();
  job.meta = reader.text();
  job.reason = reader.text();
  job.body = readNumberOrBytes(reader);
  // Only a release could delay a job that has attempts.
  job.trimsWhenDue = job.state === "delayed" && job.attempts === 0;
  return job;
}
