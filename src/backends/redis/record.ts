import type { Job, NewJob, Reserved } from "../backend.ts";

// The layout of a stored job, which scripts/parts/jobs.lua shares. Numbers are big-endian.

export const states = ["ready", "delayed", "reserved", "buried", "completed", "cancelled", "dropped"] as const;

/** A larger body is stored apart from its record. */
export const inlineBytes = 2048;
/** Stands in for such a body until it has been read. */
export const bodyApart: Buffer = Buffer.alloc(0);
/** An id is the time of the put and a sequence number, six bytes each, in hex. */
export const idBytes = 12;
/** A receipt is a random number whose last two bytes count the job's tries, in hex. */
export const receiptBytes = 7;

const fixed = { createdAt: 0, priority: 6, ttrMs: 10, size: 16, typeLength: 20, optionsLength: 21, end: 23 };
const options = { maxAttempts: 0, ttlMs: 4, keepMs: 10, key: 16 };
const history = {
  state: 0,
  priority: 2,
  attempts: 6,
  readyAt: 14,
  endsAt: 20,
  expiresAt: 32,
  receipt: 38,
  progress: 45,
  reason: 53,
};

/** Writes UTF-8 after a byte that gives its length, and returns where it ends. */
export function writeText(buffer: Buffer, text: string, at: number): number {
  const length = text === "" ? 0 : buffer.write(text, at + 1);
  return buffer.writeUInt8(length, at) + length;
}

function optionsLength({ maxAttempts, ttlMs, keepMs, key, unique, meta }: NewJob): number {
  if (!(maxAttempts || ttlMs || keepMs || key || unique || meta)) return 0;
  return options.key + 2 + Buffer.byteLength(key + unique + meta);
}

/** A new record lacks its first field, the time, which the server adds. */
export function newRecordLength(job: NewJob): number {
  const inline = job.body.length <= inlineBytes ? job.body.length : 0;
  return fixed.end - fixed.priority + job.contentType.length + optionsLength(job) + inline;
}

export function writeNewRecord(buffer: Buffer, job: NewJob, at: number): void {
  const start = at - fixed.priority;
  const optionsAt = start + fixed.end + job.contentType.length;
  const length = optionsLength(job);
  buffer.writeUInt32BE(job.priority, start + fixed.priority);
  buffer.writeUIntBE(job.ttrMs, start + fixed.ttrMs, 6);
  buffer.writeUInt32BE(job.body.length, start + fixed.size);
  buffer.writeUInt8(job.contentType.length, start + fixed.typeLength);
  buffer.writeUInt16BE(length, start + fixed.optionsLength);
  if (job.contentType) buffer.write(job.contentType, start + fixed.end, "latin1");
  if (length > 0) {
    buffer.writeUInt32BE(Math.min(job.maxAttempts, 2 ** 32 - 1), optionsAt + options.maxAttempts);
    buffer.writeUIntBE(job.ttlMs, optionsAt + options.ttlMs, 6);
    buffer.writeUIntBE(job.keepMs, optionsAt + options.keepMs, 6);
    const uniqueAt = writeText(buffer, job.key, optionsAt + options.key);
    buffer.write(job.meta, writeText(buffer, job.unique, uniqueAt));
  }
  if (job.body.length <= inlineBytes) buffer.set(job.body, optionsAt + length);
}

function readRecord(record: Buffer, sequenceHex: string, withReceipt: boolean): Job {
  const createdAt = record.readUIntBE(fixed.createdAt, 6);
  const size = record.readUInt32BE(fixed.size);
  const optionsAt = fixed.end + record[fixed.typeLength]!;
  const bodyAt = optionsAt + record.readUInt16BE(fixed.optionsLength);
  const historyAt = size <= inlineBytes ? bodyAt + size : bodyAt;
  const job: Job & Partial<Reserved> = {
    id: record.toString("hex", 0, 6) + sequenceHex,
    state: "ready",
    body: size <= inlineBytes ? record.subarray(bodyAt, historyAt) : bodyApart,
    contentType: record.toString("latin1", fixed.end, optionsAt),
    priority: record.readUInt32BE(fixed.priority),
    attempts: 0,
    ttrMs: record.readUIntBE(fixed.ttrMs, 6),
    createdAt,
    readyAt: createdAt,
  };

  if (bodyAt > optionsAt) {
    const ttlMs = record.readUIntBE(optionsAt + options.ttlMs, 6);
    const keyAt = optionsAt + options.key;
    const uniqueAt = keyAt + 1 + record[keyAt]!;
    job.key = record.toString("utf8", keyAt + 1, uniqueAt);
    job.meta = record.toString("utf8", uniqueAt + 1 + record[uniqueAt]!, bodyAt);
    job.keepMs = record.readUIntBE(optionsAt + options.keepMs, 6);
    job.expiresAt = ttlMs && createdAt + ttlMs;
  }
  if (historyAt === record.length) return job;

  job.state = states[record[historyAt + history.state]!]!;
  job.priority = record.readUInt32BE(historyAt + history.priority);
  job.attempts = record.readUInt32BE(historyAt + history.attempts);
  job.readyAt = record.readUIntBE(historyAt + history.readyAt, 6);
  if (job.expiresAt) job.expiresAt = record.readUIntBE(historyAt + history.expiresAt, 6);
  if (job.state === "reserved") job.reservedUntil = record.readUIntBE(historyAt + history.endsAt, 6);
  if (job.state === "buried") job.buriedAt = record.readUIntBE(historyAt + history.endsAt, 6);
  const progress = record.readDoubleBE(historyAt + history.progress);
  if (progress >= 0) job.progress = progress;
  if (record.length > historyAt + history.reason) job.reason = record.toString("utf8", historyAt + history.reason);
  if (withReceipt) job.receipt = record.toString("hex", historyAt + history.receipt, historyAt + history.progress);
  return job;
}

/** Jobs as `showJobs` gives them: all their sequence numbers, then each record. */
function read(shown: Buffer[], withReceipt: boolean): Job[] {
  const sequences = shown[0]!.toString("hex");
  return shown
    .slice(1)
    .map((record, index) => readRecord(record, sequences.slice(12 * index, 12 * index + 12), withReceipt));
}

export const readJobs = (shown: Buffer[]): Job[] => read(shown, false);
export const readReserved = (shown: Buffer[]): Reserved[] => read(shown, true) as Reserved[];
