import { randomInt } from "node:crypto";
import type { Ask, NewJob, Payload, Rules, Settle } from "../backend.ts";
import { idBytes, inlineBytes, newRecordLength, receiptBytes, writeNewRecord, writeText } from "./record.ts";

// The scripts' arguments. Each script's opening comment describes its own. A call's jobs are packed into one
// argument, because both sides pay for every argument more than for its bytes.

const idPattern = new RegExp(`^[0-9a-f]{${2 * idBytes}}$`);
const receiptPattern = new RegExp(`^[0-9a-f]{${2 * receiptBytes}}$`);

// Text that can't be an id or a receipt stays all zeros, which no job has, so the scripts refuse it like any other.
function writeId(buffer: Buffer, id: string, at: number): void {
  if (idPattern.test(id)) buffer.write(id, at, "hex");
}

/** The channel of a job is named for its sequence number. */
export function sequenceOf(id: string): number {
  return idPattern.test(id) ? Number.parseInt(id.slice(idBytes), 16) : 0;
}

const nonce = (): number => randomInt(2 ** 36);

export function packRules({ ttrMs, maxAttempts, maxLength, maxPerKey, keyConcurrency }: Rules): Buffer {
  const packed = Buffer.alloc(40);
  let at = 0;
  for (const value of [ttrMs, maxAttempts, maxLength, maxPerKey, keyConcurrency]) at = packed.writeDoubleBE(value, at);
  return packed;
}

export function packPut(groups: NewJob[][]): { packed: Buffer; largeBodies: Buffer[] } {
  let length = 4 * groups.length;
  for (const group of groups) {
    for (const job of group) {
      length += 16 + newRecordLength(job);
      if (job.idempotency) length += 4 + Buffer.byteLength(job.idempotency.key + job.idempotency.digest);
    }
  }
  const packed = Buffer.allocUnsafe(length);
  const largeBodies: Buffer[] = [];
  let at = 0;
  for (const group of groups) {
    at = packed.writeUInt32BE(group.length, at);
    for (const job of group) {
      const recordLength = newRecordLength(job);
      at = packed.writeUIntBE(job.delayMs, at, 6);
      at = packed.writeUIntBE(job.idempotency?.windowMs ?? 0, at, 6);
      at = packed.writeUInt32BE(recordLength, at);
      writeNewRecord(packed, job, at);
      at += recordLength;
      if (job.idempotency) {
        at = packed.writeUInt16BE(job.idempotency.position, at);
        at = writeText(packed, job.idempotency.digest, writeText(packed, job.idempotency.key, at));
      }
      if (job.body.length > inlineBytes) largeBodies.push(job.body);
    }
  }
  return { packed, largeBodies };
}

export function packAsks(asks: Ask[]): Buffer {
  const packed = Buffer.allocUnsafe(6 + 19 * asks.length);
  let at = packed.writeUIntBE(nonce(), 0, 6);
  for (const ask of asks) {
    at = packed.writeUInt32BE(ask.max, at);
    at = packed.writeDoubleBE(ask.maxBytes, at);
    at = packed.writeUIntBE(ask.ttrMs ?? 0, at, 6);
    at = packed.writeUInt8(ask.round ? 1 : 0, at);
  }
  return packed;
}

const actions = { delete: 0, complete: 1, release: 2, bury: 3, touch: 4, unreserve: 5 };
const itemBytes = 1 + idBytes + receiptBytes;
const detailBytes = 28;

function packResult({ contentType, body }: Payload): Buffer {
  return Buffer.concat([Buffer.of(contentType.length), Buffer.from(contentType, "latin1"), body]);
}

function durationOf(item: Settle, rules: Rules): number {
  if (item.action === "touch") return item.ttrMs ?? 0;
  if (item.action !== "release") return 0;
  const tries = receiptPattern.test(item.receipt) ? Number.parseInt(item.receipt.slice(-4), 16) : 0;
  return item.delayMs ?? (tries && rules.backoffMs(tries));
}

export function packSettle(items: Settle[], rules: Rules): Buffer[] {
  let length = itemBytes * items.length;
  for (const item of items) {
    if (item.action !== "delete") length += detailBytes + Buffer.byteLength(("reason" in item && item.reason) || "");
  }
  const packed = Buffer.allocUnsafe(length).fill(0);
  const args: Buffer[] = [packed];
  let at = 0;
  for (const item of items) {
    packed[at] = actions[item.action === "delete" && item.result ? "complete" : item.action];
    writeId(packed, item.id, at + 1);
    if (receiptPattern.test(item.receipt)) packed.write(item.receipt, at + 1 + idBytes, "hex");
    at += itemBytes;
    if (item.action === "delete") {
      if (item.result) args.push(packResult(item.result));
      continue;
    }
    const {
      priority = -1,
      progress = -1,
      reason = "",
    } = item as { priority?: number; progress?: number; reason?: string };
    at = packed.writeDoubleBE(priority, at);
    at = packed.writeDoubleBE(durationOf(item, rules), at);
    at = packed.writeDoubleBE(progress, at);
    const reasonBytes = packed.write(reason, at + 4);
    at = packed.writeUInt32BE(reasonBytes, at) + reasonBytes;
  }
  return args;
}

export function packJob(id: string, ttrMs = 0): Buffer {
  const packed = Buffer.alloc(idBytes + 12);
  writeId(packed, id, 0);
  packed.writeUIntBE(nonce(), packed.writeUIntBE(ttrMs, idBytes, 6), 6);
  return packed;
}
