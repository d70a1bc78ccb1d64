import { randomInt } from "node:crypto";
import type { Ask, Rules, Settle } from "../backend.ts";
import type { NewJob, Payload } from "../job.ts";
import { readId, readReceipt, triesOf } from "./ids.ts";
import { hasOptions, isLarge, newHeadLength, packContent, writeNewHead, writeText } from "./record.ts";

// The scripts' arguments. Each script's opening comment describes its own. All that a script reads of a call's jobs
// is packed into one argument, because both sides pay for every argument more than for its bytes.

interface Lot<T> {
  first: T;
  /** Where it is among the items. */
  start: number;
  count: number;
}

/** A script writes a lot in one command, and Lua limits a command's arguments. */
const MAX_LOT_JOBS = 1000;

/** Joins neighbours that a script can deal with as one. */
function lotsOf<T>(items: T[], joins: (item: T, lot: Lot<T>) => boolean): Lot<T>[] {
  const lots: Lot<T>[] = [];
  for (const item of items) {
    const lot = lots.at(-1);
    if (lot && lot.count < MAX_LOT_JOBS && joins(item, lot)) lot.count++;
    else lots.push({ first: item, start: lot ? lot.start + lot.count : 0, count: 1 });
  }
  return lots;
}

const nonce = (): number => randomInt(2 ** 36);

export function packRules(rules: Rules, deadline: number): Buffer {
  const { ttrMs, maxAttempts, maxLength, maxPerKey, keyConcurrency } = rules;
  const packed = Buffer.allocUnsafe(48);
  let at = 0;
  for (const value of [ttrMs, maxAttempts, maxLength, maxPerKey, keyConcurrency, deadline]) {
    at = packed.writeDoubleBE(value, at);
  }
  return packed;
}

const DIGEST_BYTES = 6;

const isPlain = (job: NewJob): boolean => !hasOptions(job) && !isLarge(job.body.length);

function isPutAlike(job: NewJob, { first }: Lot<NewJob>): boolean {
  const sameNumbers = job.priority === first.priority && job.ttrMs === first.ttrMs && job.delayMs === first.delayMs;
  return sameNumbers && isPlain(job) && isPlain(first);
}

/** Whether one entry of an idempotency record can stand for the lot and this job. */
function isNextPosition({ idempotency: next }: NewJob, { first: { idempotency }, count }: Lot<NewJob>): boolean {
  if (!next || !idempotency) return next === idempotency;
  const isNext = next.position === idempotency.position + count;
  return isNext && next.key === idempotency.key && next.windowMs === idempotency.windowMs;
}

export function packPut(groups: NewJob[][]): { args: Buffer[]; largeBodies: Buffer[] } {
  const lotsByGroup = groups.map((group) =>
    lotsOf(group, (job, lot) => isPutAlike(job, lot) && isNextPosition(job, lot)),
  );
  let length = 4 * groups.length;
  for (const lots of lotsByGroup) {
    for (const { first: job, count } of lots) {
      length += 18 + newHeadLength(job);
      if (job.idempotency) length += 5 + Buffer.byteLength(job.idempotency.key) + DIGEST_BYTES * count;
    }
  }
  const packed = Buffer.allocUnsafe(length);
  let at = 0;
  for (const [index, lots] of lotsByGroup.entries()) {
    at = packed.writeUInt32BE(lots.length, at);
    for (const { first: job, start, count } of lots) {
      at = packed.writeUInt32BE(count, at);
      at = packed.writeUIntBE(job.delayMs, at, 6);
      at = packed.writeUIntBE(job.idempotency?.windowMs ?? 0, at, 6);
      at = writeNewHead(packed, job, packed.writeUInt16BE(newHeadLength(job), at));
      if (job.idempotency) at = writeIdempotency(packed, groups[index]!.slice(start, start + count), at);
    }
  }

  const args: Buffer[] = [packed];
  const largeBodies: Buffer[] = [];
  for (const group of groups) {
    for (const job of group) {
      args.push(packContent(job));
      if (isLarge(job.body.length)) largeBodies.push(job.body);
    }
  }
  return { args, largeBodies };
}

function writeIdempotency(packed: Buffer, lot: NewJob[], from: number): number {
  const { position, key } = lot[0]!.idempotency!;
  let at = writeText(packed, key, packed.writeUInt16BE(position, from));
  at = packed.writeUInt16BE(DIGEST_BYTES * lot.length, at);
  for (const { idempotency } of lot) at = packed.writeUIntBE(idempotency!.digest, at, DIGEST_BYTES);
  return at;
}

export function packAsks(asks: Ask[]): Buffer {
  const packed = Buffer.allocUnsafe(18 + 19 * asks.length);
  const wanted = asks.reduce((sum, ask) => sum + ask.max, 0);
  const wantedOfLine = asks.reduce((sum, ask) => sum + (ask.round ? 1 : ask.max), 0);
  let at = 0;
  for (const value of [nonce(), wanted, wantedOfLine]) at = packed.writeUIntBE(value, at, 6);
  for (const ask of asks) {
    at = packed.writeUInt32BE(ask.max, at);
    at = packed.writeDoubleBE(ask.maxBytes, at);
    at = packed.writeUIntBE(ask.ttrMs ?? 0, at, 6);
    at = packed.writeUInt8(ask.round ? 1 : 0, at);
  }
  return packed;
}

const actions = { delete: 0, complete: 1, release: 2, bury: 3, touch: 4, unreserve: 5 };
const ITEM_BYTES = 27;
const DETAIL_BYTES = 28;

function packResult({ contentType, body }: Payload): Buffer {
  return Buffer.concat([Buffer.of(contentType.length), Buffer.from(contentType, "latin1"), body]);
}

/** An item with its id and receipt as the script has them. */
interface Claim {
  item: Settle;
  createdAt: number;
  sequence: number;
  receipt: number;
}

function claimOf(item: Settle): Claim {
  const { createdAt, sequence } = readId(item.id);
  return { item, createdAt, sequence, receipt: readReceipt(item.receipt, item.id) };
}

const isBareDelete = ({ item }: Claim): boolean => item.action === "delete" && !item.result;

function isSettledAlike(claim: Claim, { first, count }: Lot<Claim>): boolean {
  const isNext = claim.createdAt === first.createdAt && claim.sequence === first.sequence + count;
  return isNext && claim.receipt === first.receipt && isBareDelete(claim) && isBareDelete(first);
}

function durationOf({ item, receipt }: Claim, rules: Rules): number {
  if (item.action === "touch") return item.ttrMs ?? 0;
  if (item.action !== "release") return 0;
  const tries = triesOf(receipt);
  return item.delayMs ?? (tries && rules.backoffMs(tries));
}

export function packSettle(items: Settle[], rules: Rules): Buffer[] {
  const lots = lotsOf(items.map(claimOf), isSettledAlike);
  let length = ITEM_BYTES * lots.length;
  for (const item of items) {
    if (item.action !== "delete") length += DETAIL_BYTES + Buffer.byteLength(("reason" in item && item.reason) || "");
  }
  const packed = Buffer.allocUnsafe(length);
  const args: Buffer[] = [packed];
  let at = 0;
  for (const { first, count } of lots) {
    const { item } = first;
    at = packed.writeUInt8(actions[item.action === "delete" && item.result ? "complete" : item.action], at);
    at = packed.writeUIntBE(first.createdAt, at, 6);
    at = packed.writeUIntBE(first.sequence, at, 6);
    at = packed.writeUIntBE(first.sequence + count - 1, at, 6);
    at = packed.writeDoubleBE(first.receipt, at);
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
    at = packed.writeDoubleBE(durationOf(first, rules), at);
    at = packed.writeDoubleBE(progress, at);
    const reasonBytes = packed.write(reason, at + 4);
    at = packed.writeUInt32BE(reasonBytes, at) + reasonBytes;
  }
  return args;
}

export function packJob(id: string, ttrMs = 0): Buffer {
  const { createdAt, sequence } = readId(id);
  const packed = Buffer.alloc(24);
  let at = 0;
  for (const value of [createdAt, sequence, ttrMs, nonce()]) at = packed.writeUIntBE(value, at, 6);
  return packed;
}
