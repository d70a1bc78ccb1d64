import fc from "fast-check";
import { expect, test } from "vitest";
import { replyReader } from "../../src/backends/beanstalk/protocol.ts";
import { Frames } from "../../src/backends/wire/frames.ts";

const seeded = { seed: 11_300, numRuns: 1000 };

/** Feeds the pieces through one buffer, as a socket does, and spoils it after each. */
function read(pieces) {
  const replies = [];
  const frames = new Frames(replyReader, (reply) => replies.push(reply));
  try {
    for (const piece of pieces) {
      const buffer = Buffer.from(piece);
      frames.push(buffer);
      buffer.fill("X");
    }
    return { replies };
  } catch (error) {
    return { replies, error: error.message };
  }
}

function cut(bytes, places) {
  const ends = [...places.map((place) => place % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
  return ends.map((end, index) => bytes.subarray(ends[index - 1] ?? 0, end));
}

function encode({ word, value, body }) {
  const line = [word, value].filter(Boolean).join(" ");
  if (!["RESERVED", "FOUND"].includes(word)) return Buffer.from(`${line}\r\n`);
  return Buffer.concat([Buffer.from(`${line} ${body.length}\r\n`), body, Buffer.from("\r\n")]);
}

const token = fc.constantFrom("\r\n", "\r", "\n", " ", "DELETED", "RESERVED 1 ", "OK ", "0", "2", "-1", "\0", "é");
const lookalike = fc.array(token, { maxLength: 30 }).map((tokens) => Buffer.from(tokens.join("")));
const anyBytes = fc.oneof(lookalike, fc.uint8Array({ maxLength: 200 }).map(Buffer.from));
const id = fc.bigInt(1n, 2n ** 63n).map(String);
const anyReply = fc.oneof(
  fc.record({ word: fc.constantFrom("RESERVED", "FOUND"), value: id, body: anyBytes }),
  fc.record({ word: fc.constantFrom("INSERTED", "BURIED"), value: id, body: fc.constant(Buffer.alloc(0)) }),
  fc.constantFrom("DELETED", "TIMED_OUT").map((word) => ({ word, value: "", body: Buffer.alloc(0) })),
);
const places = fc.array(fc.nat(), { maxLength: 20 });

test("replies come out as they went in, wherever the stream is cut", () => {
  const holds = (replies, cuts) => {
    expect(read(cut(Buffer.concat(replies.map(encode)), cuts))).toEqual({ replies });
  };
  fc.assert(fc.property(fc.array(anyReply), places, holds), seeded);
});

test("a damaged stream gives the same replies and the same error, wherever it is cut", () => {
  const damaged = fc.array(fc.oneof(anyReply.map(encode), anyBytes)).map((pieces) => Buffer.concat(pieces));
  const holds = (bytes, cuts) => {
    const whole = read([bytes]);
    expect(read(cut(bytes, cuts))).toEqual(whole);
    expect(whole.error ?? "its").toMatch(/^(its|a line of its)\b/);
  };
  fc.assert(fc.property(damaged, places, holds), seeded);
});

test.for([
  ["RESERVED 1 2\r\nabc\r\n", /longer than it announced/],
  ["RESERVED 1 99999999999\r\n", /impossible length/],
  ["RESERVED 1 -1\r\n", /no length/],
  ["DELETED\n", /CRLF/],
  ["BAD_FORMAT\r\n", /BAD_FORMAT/],
  ["x".repeat(5000), /too long/],
])("a reply that can't be trusted is an error (%#)", ([text, error]) => {
  expect(read([text])).toEqual({ replies: [], error: expect.stringMatching(error) });
});

test("a large body that comes in small pieces is intact", () => {
  const body = Buffer.alloc(16 * 2 ** 20, "\r\nDELETED\r\n");
  const bytes = encode({ word: "FOUND", value: "1", body });
  const everyHundred = Array.from({ length: bytes.length / 100 }, (_, index) => index * 100);
  expect(read(cut(bytes, everyHundred)).replies[0].body.equals(body)).toBe(true);
});
