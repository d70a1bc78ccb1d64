import { Packr } from "msgpackr";
import type { Failure, Links, Outcome, State } from "../../job.ts";
import { MOST_NUMBER_BYTES, mostBytes, type TupleReader, type TupleWriter } from "../disk/tuple.ts";

/** A job as it is stored. 0 and "" mean "none". */
export interface JobRecord {
  /** Its id, and its place in the order of putting. */
  seq: number;
  state: State | Outcome;
  /** Where the store's sequence stood when it entered that state. */
  enteredAtSeq: number;
  priority: number;
  attempts: number;
  attemptsAtKick: number;
  maxAttempts: number;
  /** `NEW_SLOT` if its current reservation took it. */
  slot: typeof NO_SLOT | typeof OLD_SLOT | typeof NEW_SLOT;
  /** Whether its delay is the one that it was put with, whose end trims its line. */
  trimsWhenDue: boolean;
  receipt: number;
  /** 0 to 1, or `NO_PROGRESS`. */
  progress: number;
  ttrMs: number;
  reservationMs: number;
  ttlMs: number;
  keepMs: number;
  createdAt: number;
  readyAt: number;
  firstReservedAt: number;
  /** When it falls due, runs out, was buried or ended, as its state has it. */
  time: number;
  expiresAt: number;
  key: string;
  unique: string;
  contentType: string;
  meta: string;
  reason: string;
  worker: string;
  /** The body, or its length if it is stored apart. */
  body: Buffer | number;
  /** As MessagePack, until they are first read, and again once they are written. */
  details: Buffer | Details | undefined;
}

/** What few jobs have. They are stored by name, so a field that is added here needs no other change to the format. */
export interface Details {
  failures?: Failure[];
  edits?: number;
  extras?: string;
  notify?: string;
  waiters?: Links["waiters"];
  /** While it is pending, or was so until a reserve by id. */
  wait?: Wait;
  /** After a reserve by id of a job that wasn't ready: what an unreserve restores. */
  takenFrom?: { state: State; time: number };
}

export interface Wait {
  lacks: number[];
  delayMs: number;
  at?: number;
  /** Of a signal that came while the job was reserved. */
  buryReason?: string;
}

export const NO_SLOT = 0;
export const OLD_SLOT = 1;
export const NEW_SLOT = 2;
export const NO_PROGRESS = 2;

export const stateCodes: Record<JobRecord["state"], number> = {
  ready: 0,
  delayed: 1,
  reserved: 2,
  buried: 3,
  completed: 4,
  cancelled: 5,
  dropped: 6,
  pending: 7,
};
export const stateOfCode: JobRecord["state"][] = [];
for (const [state, code] of Object.entries(stateCodes)) stateOfCode[code] = state as JobRecord["state"];

/** A ready job with no body, options or history. */
export function newRecord(seq: number, now: number): JobRecord {
  return {
    seq,
    state: "ready",
    enteredAtSeq: seq,
    priority: 0,
    attempts: 0,
    attemptsAtKick: 0,
    maxAttempts: 0,
    slot: NO_SLOT,
    trimsWhenDue: false,
    receipt: 0,
    progress: NO_PROGRESS,
    ttrMs: 0,
    reservationMs: 0,
    ttlMs: 0,
    keepMs: 0,
    createdAt: now,
    readyAt: now,
    firstReservedAt: 0,
    time: 0,
    expiresAt: 0,
    key: "",
    unique: "",
    contentType: "",
    meta: "",
    reason: "",
    worker: "",
    body: 0,
    details: undefined,
  };
}

export function writeRecord(job: JobRecord, writer: TupleWriter): void {
  writer.number(stateCodes[job.state]);
  writer.number(job.enteredAtSeq - job.seq);
  writer.number(job.priority);
  writer.number(job.attempts);
  writer.number(job.attemptsAtKick);
  writer.number(job.maxAttempts);
  writer.number(job.slot);
  writer.number(Number(job.trimsWhenDue));
  writer.number(job.receipt);
  writer.number(job.progress);
  writer.number(job.ttrMs);
  writer.number(job.reservationMs);
  writer.number(job.ttlMs);
  writer.number(job.keepMs);
  writer.number(job.createdAt);
  writer.number(job.readyAt);
  writer.number(job.firstReservedAt);
  writer.number(job.time);
  writer.number(job.expiresAt);
  writer.text(job.key);
  writer.text(job.unique);
  writer.text(job.contentType);
  writer.text(job.meta);
  writer.text(job.reason);
  writer.text(job.worker);
  writeNumberOrBytes(job.body, writer);
  writeNumberOrBytes(packedDetails(job), writer);
}

export function readRecord(seq: number, reader: TupleReader): JobRecord {
  return {
    seq,
    state: stateOfCode[reader.number()]!,
    enteredAtSeq: seq + reader.number(),
    priority: reader.number(),
    attempts: reader.number(),
    attemptsAtKick: reader.number(),
    maxAttempts: reader.number(),
    slot: reader.number() as JobRecord["slot"],
    trimsWhenDue: reader.number() === 1,
    receipt: reader.number(),
    progress: reader.number(),
    ttrMs: reader.number(),
    reservationMs: reader.number(),
    ttlMs: reader.number(),
    keepMs: reader.number(),
    createdAt: reader.number(),
    readyAt: reader.number(),
    firstReservedAt: reader.number(),
    time: reader.number(),
    expiresAt: reader.number(),
    key: reader.text(),
    unique: reader.text(),
    contentType: reader.text(),
    meta: reader.text(),
    reason: reader.text(),
    worker: reader.text(),
    body: readNumberOrBytes(reader),
    details: (readNumberOrBytes(reader) as Buffer | 0) || undefined,
  };
}

function writeNumberOrBytes(value: Buffer | number, writer: TupleWriter): void {
  if (typeof value === "number") writer.number(value);
  else writer.bytes(value);
}

export const readNumberOrBytes = (reader: TupleReader): Buffer | number =>
  reader.isAtNumber ? reader.number() : reader.bytes();

const RECORD_NUMBERS = 19;

export const mostRecordBytes = (job: JobRecord): number =>
  RECORD_NUMBERS * MOST_NUMBER_BYTES +
  mostBytes(job.key) +
  mostBytes(job.unique) +
  mostBytes(job.contentType) +
  mostBytes(job.meta) +
  mostBytes(job.reason) +
  mostBytes(job.worker) +
  mostBytes(job.body) +
  mostBytes(packedDetails(job));

export const bodyBytes = ({ body }: JobRecord): number => (typeof body === "number" ? body : body.length);

const messagePack = new Packr({ useRecords: false, skipValues: [undefined] });
const NO_DETAILS: Details = {};

export function detailsOf(job: JobRecord): Readonly<Details> {
  if (job.details instanceof Buffer) job.details = messagePack.unpack(job.details);
  return (job.details as Details | undefined) ?? NO_DETAILS;
}

function packedDetails(job: JobRecord): Buffer | 0 {
  if (job.details && !(job.details instanceof Buffer)) job.details = messagePack.pack(job.details);
  return (job.details as Buffer | undefined) ?? 0;
}

/** `undefined` removes a field. */
export function changeDetails(job: JobRecord, changes: Details): void {
  const details = { ...detailsOf(job), ...changes };
  job.details = Object.values(details).some((value) => value !== undefined) ? details : undefined;
}
