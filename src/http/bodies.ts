import { isUtf8 } from "node:buffer";
import type { FastifyRequest } from "fastify";
import { checker } from "../input/validation.ts";
import { invalid } from "./problems.ts";
import { ContentType } from "./schemas/parameters.ts";

const EMPTY = Buffer.alloc(0);

const checkContentType = checker(ContentType, invalid);

export function bytesOf(request: FastifyRequest): Buffer {
  return (request.body as Buffer | undefined) ?? EMPTY;
}

export function contentTypeOf({ bodyType }: FastifyRequest): string {
  return bodyType === undefined ? "" : checkContentType(bodyType, "Content-Type");
}

export function textOf(bytes: Buffer, what: string): string {
  if (!isUtf8(bytes)) throw invalid(`${what} is not UTF-8. Save it as UTF-8.`);
  return bytes.toString();
}

export const withoutBom = (bytes: Buffer): Buffer =>
  bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf ? bytes.subarray(3) : bytes;

export function parseJson(bytes: Buffer, what: string, advice: string): unknown {
  const text = textOf(bytes, what);
  try {
    return JSON.parse(text);
  } catch (error) {
    // The parser's own sentence may quote the text.
    const position = /at position \d+/.exec((error as Error).message);
    throw invalid(`${what} is not valid JSON${position ? ` ${position}` : ""}. ${advice}`);
  }
}

/** Bytes that a JSON body spells as a string. */
export function decode(text: string, encoding: "utf8" | "base64" = "utf8", what: string): Buffer {
  const bytes = Buffer.from(text, encoding);
  // Buffer.from skips or replaces what it can't read, which would change the job unnoticed.
  if (encoding === "utf8" && !text.isWellFormed()) {
    throw invalid(`${what} holds half of a surrogate pair, which has no UTF-8. Send such bytes as base64.`);
  }
  if (encoding === "base64" && bytes.toString("base64").replace(/=+$/, "") !== text.replace(/={1,2}$/, "")) {
    throw invalid(`${what} is not base64. Use A-Z a-z 0-9 + / with no line breaks.`);
  }
  return bytes;
}
