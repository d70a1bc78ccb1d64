import type { NewJob, Outcome, State } from "../backend.ts";
import type { Tuple } from "./tuple.ts";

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
  /** -1 for none, since 0 is a value. */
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
export const NO_PROGRESS = -1;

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

export function packRecord(job: JobRecord): Tuple {
  return [
    job.time,
    states.indexOf(job.state),
    job.priority,
    job.attempts,
    job.attemptsAtKick,
    job.maxAttempts,
    job.slot,
    job.receipt,
    job.progress === NO_PROGRESS ? "" : job.progress,
    job.ttrMs,
    job.reservationMs,
    job.ttlMs,
    job.keepMs,
    job.createdAt,
    job.readyAt,
    job.expiresAt,
    job.key,
    job.unique,
    job.contentType,
    job.meta,
    job.reason,
    job.body,
  ];
}

/** How many parts a packed record has. An outcome's result follows them. */
export const RECORD_PARTS = 22;

export function unpackRecord(seq: number, parts: Tuple): JobRecord {
  return {
    seq,
    state: states[parts[1] as number],
    priority: parts[2],
    attempts: parts[3],
    attemptsAtKick: parts[4],
    maxAttempts: parts[5],
    slot: parts[6],
    receipt: parts[7],
    progress: parts[8] === "" ? NO_PROGRESS : parts[8],
    ttrMs: parts[9],
    reservationMs: parts[10],
    ttlMs: parts[11],
    keepMs: parts[12],
    createdAt: parts[13],
    readyAt: parts[14],
    time: parts[0],
    expiresAt: parts[15],
    key: parts[16],
    unique: parts[17],
    contentType: parts[18],
    meta: parts[19],
    reason: parts[20],
    body: parts[21],
  } as JobRecord;
}

export const bodyBytes = ({ body }: JobRecord): number => (typeof body === "number" ? body : body.length);

/** Any text that isn't an id as the store spells it gives 0, which no job has. */
export const seqOf = (id: string): number => (/^[1-9]\d{0,15}$/.test(id) ? Number(id) : 0);
