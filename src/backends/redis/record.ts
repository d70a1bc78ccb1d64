import type { Job, NewJob, Reserved } from "../job.ts";
import { idOf, receiptOf } from "./ids.ts";

// The layout of a stored job: a head, which scripts/parts/jobs.lua shares, and a content. Numbers are big-endian.

export const states = ["ready", "delayed", "reserved", "buried", "completed", "cancelled", "dropped"] as const;

/** A large body is stored apart from its job's content. */
export const isLarge = (bodyBytes: number): boolean => bodyBytes > 2048;
/** Stands in for such a body until it has been read. */
export const bodyApart: Buffer = Buffer.alloc(0);

const fixed = { createdAt: 0, priority: 6, ttrMs: 10, isLarge: 16, hasOptions: 17, end: 18 };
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
/** The content type is followed by the meta, and by the body unless that is large. */
const content = { bodyBytes: 0, metaLength: 4, typeLength: 6, type: 7 };

/** Writes UTF-8 after a byte that gives its length, and returns where it ends. */
export function writeText(buffer: Buffer, text: string, at: number): number {
  const length = text === "" ? 0 : buffer.write(text, at + 1);
  return buffer.writeUInt8(length, at) + length;
}

export function hasOptions({ maxAttempts, ttlMs, keepMs, key, unique }: NewJob): boolean {
  return Boolean(maxAttempts || ttlMs || keepMs || key || unique);
}

/** A new head lacks its first field, the time, which the server adds. */
export function newHeadLength(job: NewJob): number {
  return fixed.end - fixed.priority + (hasOptions(job) ? options.key + 2 + Buffer.byteLength(job.key + job.unique) : 0);
}

/** Returns where it ends. */
export function writeNewHead(buffer: Buffer, job: NewJob, at: number): number {
  const start = at - fixed.priority;
  const optionsAt = start + fixed.end;
  buffer.writeUInt32BE(job.priority, start + fixed.priority);
  buffer.writeUIntBE(job.ttrMs, start + fixed.ttrMs, 6);
  buffer[start + fixed.isLarge] = Number(isLarge(job.body.length));
  buffer[start + fixed.hasOptions] = Number(hasOptions(job));
  if (!hasOptions(job)) return optionsAt;
  buffer.writeUInt32BE(job.maxAttempts, optionsAt + options.maxAttempts);
  buffer.writeUIntBE(job.ttlMs, optionsAt + options.ttlMs, 6);
  buffer.writeUIntBE(job.keepMs, optionsAt + options.keepMs, 6);
  return writeText(buffer, job.unique, writeText(buffer, job.key, optionsAt + options.key));
}

export function packContent({ contentType, meta, body }: NewJob): Buffer {
  const metaAt = content.type + contentType.length;
  const bodyAt = metaAt + (meta ? Buffer.byteLength(meta) : 0);
  const packed = Buffer.allocUnsafe(isLarge(body.length) ? bodyAt : bodyAt + body.length);
  packed.writeUInt32BE(body.length, content.bodyBytes);
  packed.writeUInt16BE(bodyAt - metaAt, content.metaLength);
  packed.writeUInt8(contentType.length, content.typeLength);
  if (contentType) packed.write(contentType, content.type, "latin1");
  if (meta) packed.write(meta, metaAt);
  if (!isLarge(body.length)) packed.set(body, bodyAt);
  return packed;
}

/** What the jobs of a lot share. `id` and `receipt` are the parts that they share of those. */
function readHead(head: Buffer): Reserved {
  const createdAt = head.readUIntBE(fixed.createdAt, 6);
  const job: Reserved = {
    id: head.toString("hex", fixed.createdAt, fixed.priority),
    receipt: "",
    state: "ready",
    body: bodyApart,
    contentType: "",
    meta: "",
    priority: head.readUInt32BE(fixed.priority),
    attempts: 0,
    ttrMs: head.readUIntBE(fixed.ttrMs, 6),
    createdAt,
    readyAt: createdAt,
  };

  let at = fixed.end;
  if (head[fixed.hasOptions]) {
    const ttlMs = head.readUIntBE(at + options.ttlMs, 6);
    const keyAt = at + options.key;
    const uniqueAt = keyAt + 1 + head[keyAt]!;
    job.key = head.toString("utf8", keyAt + 1, uniqueAt);
    job.keepMs = head.readUIntBE(at + options.keepMs, 6);
    job.expiresAt = ttlMs && createdAt + ttlMs;
    at = uniqueAt + 1 + head[uniqueAt]!;
  }
  if (at === head.length) return job;

  job.state = states[head[at + history.state]!]!;
  job.priority = head.readUInt32BE(at + history.priority);
  job.attempts = head.readUInt32BE(at + history.attempts);
  job.readyAt = head.readUIntBE(at + history.readyAt, 6);
  job.receipt = head.toString("hex", at + history.receipt, at + history.progress);
  if (job.expiresAt) job.expiresAt = head.readUIntBE(at + history.expiresAt, 6);
  if (job.state === "reserved") job.reservedUntil = head.readUIntBE(at + history.endsAt, 6);
  if (job.state === "buried") job.buriedAt = head.readUIntBE(at + history.endsAt, 6);
  const progress = head.readDoubleBE(at + history.progress);
  if (progress >= 0) job.progress = progress;
  if (head.length > at + history.reason) job.reason = head.toString("utf8", at + history.reason);
  return job;
}

function readJob(shared: Reserved, sequence: number, packed: Buffer): Reserved {
  const job = { ...shared };
  const metaAt = content.type + packed[content.typeLength]!;
  const bodyAt = metaAt + packed.readUInt16BE(content.metaLength);
  job.id = idOf(shared.id, sequence);
  job.receipt = receiptOf(shared.receipt, job.id);
  if (metaAt > content.type) job.contentType = packed.toString("latin1", content.type, metaAt);
  if (bodyAt > metaAt) job.meta = packed.toString("utf8", metaAt, bodyAt);
  if (!isLarge(packed.readUInt32BE(content.bodyBytes))) job.body = packed.subarray(bodyAt);
  return job;
}

/** Jobs as `showJobs` gives them: for each lot its first sequence number and its head, then each job's content. */
export type Shown = (number | Buffer)[];

export function readReserved(shown: Shown): Reserved[] {
  const jobs: Reserved[] = [];
  for (let at = 0; at < shown.length; ) {
    let sequence = shown[at++] as number;
    const shared = readHead(shown[at++] as Buffer);
    while (typeof shown[at] === "object") jobs.push(readJob(shared, sequence++, shown[at++] as Buffer));
  }
  return jobs;
}

/** For those who only look, and so must not learn a receipt. */
export const readJobs = (shown: Shown): Job[] => readReserved(shown).map(({ receipt: _, ...job }) => job);
