import type { NewJob, Outcome, State } from "../job.ts";
import { MOST_NUMBER_BYTES, mostBytes, type TupleReader, type TupleWriter } from "./tuple.ts";

/** Up to this size, rewriting a body with its record costs less than reading and writing it apart. */
const INLINE_BODY_BYTES = 512;

/** A job as it is stored. 0 and "" mean "none". */
export interface JobRecord {
  /** Its id, and its place in the order of putting. */
  seq: number;
  state: State | Outcome;
  priority: number;
  attempts: number;
  attemptsAtKick: number;
  maxAttempts: number;
  /** `NEW_SLOT` if its current reservation took it. */
  slot: typeof NO_SLOT | typeof OLD_SLOT | typeof NEW_SLOT;
  receipt: number;
  /** 0 to 1, or `NO_PROGRESS`. */
  progress: number;
  ttrMs: number;
  reservationMs: number;
  ttlMs: number;
  keepMs: number;
  createdAt: number;
  readyAt: number;
  /** When it falls due, runs out, was buried or stops being kept, as its state has it. */
  time: number;
  expiresAt: number;
  key: string;
  unique: string;
  contentType: string;
  meta: string;
  reason: string;
  /** The body, or its length if it is stored apart. */
  body: Buffer | number;
}

export const NO_SLOT = 0;
export const OLD_SLOT = 1;
export const NEW_SLOT = 2;
export const NO_PROGRESS = 2;
const RECORD_NUMBERS = 16;

const states = ["ready", "delayed", "reserved", "buried", "completed", "cancelled", "dropped"] as const;

export function newRecord(seq: number, job: NewJob, now: number): JobRecord {
  return {
    seq,
    state: "ready",
    priority: job.priority,
    attempts: 0,
    attemptsAtKick: 0,
    maxAttempts: job.maxAttempts,
    slot: NO_SLOT,
    receipt: 0,
    progress: NO_PROGRESS,
    ttrMs: job.ttrMs,
    reservationMs: 0,
    ttlMs: job.ttlMs,
    keepMs: job.keepMs,
    createdAt: now,
    readyAt: now,
    time: 0,
    expiresAt: job.ttlMs && now + job.ttlMs,
    key: job.key,
    unique: job.unique,
    contentType: job.contentType,
    meta: job.meta,
    reason: "",
    body: job.body.length > INLINE_BODY_BYTES ? job.body.length : job.body,
  };
}

export function writeRecord(job: JobRecord, writer: TupleWriter): void {
  writer.number(states.indexOf(job.state));
  writer.number(job.priority);
  writer.number(job.attempts);
  writer.number(job.attemptsAtKick);
  writer.number(job.maxAttempts);
  writer.number(job.slot);
  writer.number(job.receipt);
  writer.number(job.progress);
  writer.number(job.ttrMs);
  writer.number(job.reservationMs);
  writer.number(job.ttlMs);
  writer.number(job.keepMs);
  writer.number(job.createdAt);
  writer.number(job.readyAt);
  writer.number(job.time);
  writer.number(job.expiresAt);
  writer.text(job.key);
  writer.text(job.unique);
  writer.text(job.contentType);
  writer.text(job.meta);
  writer.text(job.reason);
  if (typeof job.body === "number") writer.number(job.body);
  else writer.bytes(job.body);
}

export function readRecord(seq: number, reader: TupleReader): JobRecord {
  return {
    seq,
    state: states[reader.number()]!,
    priority: reader.number(),
    attempts: reader.number(),
    attemptsAtKick: reader.number(),
    maxAttempts: reader.number(),
    slot: reader.number() as JobRecord["slot"],
    receipt: reader.number(),
    progress: reader.number(),
    ttrMs: reader.number(),
    reservationMs: reader.number(),
    ttlMs: reader.number(),
    keepMs: reader.number(),
    createdAt: reader.number(),
    readyAt: reader.number(),
    time: reader.number(),
    expiresAt: reader.number(),
    key: reader.text(),
    unique: reader.text(),
    contentType: reader.text(),
    meta: reader.text(),
    reason: reader.text(),
    body: reader.isAtNumber ? reader.number() : reader.bytes(),
  };
}

export const mostRecordBytes = (job: JobRecord): number =>
  RECORD_NUMBERS * MOST_NUMBER_BYTES +
  mostBytes(job.key) +
  mostBytes(job.unique) +
  mostBytes(job.contentType) +
  mostBytes(job.meta) +
  mostBytes(job.reason) +
  mostBytes(job.body);

export const bodyBytes = ({ body }: JobRecord): number => (typeof body === "number" ? body : body.length);
