import { randomInt } from "node:crypto";

// An id is the time of the put and a sequence number, six bytes each, in hex.
//
// A receipt is seven bytes from the job's head, in hex: the nonce of its reserve, and two bytes that count the job's
// tries. Jobs that were reserved together share those, so the end of the job's id follows.

const idPattern = /^[0-9a-f]{24}$/;
const receiptPattern = /^[0-9a-f]{18}$/;

export const hexOf = (sixBytes: number): string => sixBytes.toString(16).padStart(12, "0");
export const idOf = (timeHex: string, sequence: number): string => timeHex + hexOf(sequence);
export const receiptOf = (storedHex: string, id: string): string => storedHex + id.slice(-4);
export const newNonce = (): number => randomInt(1, 2 ** 36);

// Text that can't be an id or a receipt is read as zeros, which no job has, so the scripts refuse it like any other.

export function readId(id: string): { putAt: number; sequence: number } {
  if (!idPattern.test(id)) return { putAt: 0, sequence: 0 };
  return { putAt: Number.parseInt(id.slice(0, 12), 16), sequence: Number.parseInt(id.slice(12), 16) };
}

/** The number that the job's head holds, if the receipt is good. */
export function readReceipt(receipt: string, id: string): number {
  return receiptPattern.test(receipt) && id.endsWith(receipt.slice(-4)) ? Number.parseInt(receipt.slice(0, -4), 16) : 0;
}

export const triesOf = (stored: number): number => stored % 2 ** 16;
