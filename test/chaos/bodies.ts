import { crc32 } from "node:zlib";
import { Chance } from "./chance.ts";

const FILLER_BYTES = 40_000;
const noise = new Chance("filler");
const fillers = [
  Buffer.from(Array.from({ length: FILLER_BYTES }, () => noise.below(256))),
  // What a parser that lost its place in the stream would take for commands and replies.
  Buffer.alloc(FILLER_BYTES, '\r\nEND\r\nDELETED\r\ndelete 1\r\n+OK\r\n$-1\r\n"\\\0é✓'),
];

/** A body starts with its job's number, since on Kestrel nothing else ties a delivery to a put. */
export function bodyOf(number, chance) {
  const start = chance.below(FILLER_BYTES / 2);
  const length = chance.below(chance.oneIn(100) ? FILLER_BYTES / 2 : 200);
  return Buffer.concat([Buffer.from(`${number}:`), chance.pick(fillers).subarray(start, start + length)]);
}

/** What the history keeps of a body. */
export const identify = (body) => ({ number: Number.parseInt(body.toString("latin1", 0, 16), 10), crc: crc32(body) });
