import { isUtf8 } from "node:buffer";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { Problem } from "../problem.ts";
import { checker } from "../validation.ts";
import { invalid } from "./problems.ts";
import { ContentType } from "./schemas/parameters.ts";

const EMPTY = Buffer.alloc(0);
/** Smaller requests are bounded by the number of connections, and not worth the counting. */
const LARGE_BYTES = 16 * 1024;

const checkContentType = checker(ContentType, invalid);

/** Makes every request's body its bytes, whatever its type, and bounds the bytes that are held at once. */
export function takeBodiesAsBytes(app: FastifyInstance, maxBufferedBytes: number) {
  let bufferedBytes = 0;
  app.decorateRequest("bodyType", undefined);
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (request, body: Buffer, done) => {
    const takesBody = request.routeOptions.schema?.body;
    // Some clients can't send a POST with no body at all, and send an empty object.
    if (takesBody || body.length === 0 || (body.length === 2 && body.toString() === "{}")) done(null, body);
    else done(invalid("This endpoint takes no body. Its parameters go in the query string."));
  });

  return function admitBody(request: FastifyRequest, reply: FastifyReply): void {
    const { headers } = request.raw;
    // Fastify refuses a type that it can't parse, and a job may have any.
    request.bodyType = headers["content-type"] || undefined;
    if (headers["content-type"] !== undefined) headers["content-type"] = undefined;
    const encoding = headers["content-encoding"];
    if (encoding && encoding.toLowerCase() !== "identity") {
      throw new Problem("unsupported_media_type", "Content-Encoding must be identity. Leave the header out.");
    }
    const announced = headers["transfer-encoding"] ? Number.POSITIVE_INFINITY : Number(headers["content-length"] ?? 0);
    if (announced < LARGE_BYTES) return;
    if (bufferedBytes >= maxBufferedBytes) {
      throw new Problem(
        "overloaded",
        `${bufferedBytes} bytes of other requests are in progress (limits.bufferedBytes). Nothing was done; try again shortly.`,
      );
    }
    const bytes = Math.min(announced, request.routeOptions.bodyLimit);
    bufferedBytes += bytes;
    reply.raw.once("close", () => {
      bufferedBytes -= bytes;
    });
  };
}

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
