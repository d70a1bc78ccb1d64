import { STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import type { ConnectionError, FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { type Code, codes, Problem } from "../errors/problem.ts";
import type { ItemResult, ProblemDetails } from "./types.ts";

export const invalid = (detail: string): Problem => new Problem("invalid_request", detail);

export function detailsOf({ status, code, message, particulars: { item, ids, reason } }: Problem): ProblemDetails {
  return {
    type: `urn:jobgate:problem:${code}`,
    status,
    code,
    title: codes[code][1],
    detail: message,
    item,
    ids,
    reason,
  };
}

/** A refusal as one entry of a list of results. Any other error is thrown on. */
export function resultOf(error: unknown): ItemResult {
  if (!(error instanceof Problem)) throw error;
  return { status: error.status, code: error.code, detail: error.message, retryAfter: retryAfterOf(error) };
}

function retryAfterOf({ status, particulars }: Problem): number | undefined {
  return status === 429 || status === 503 ? Math.ceil((particulars.retryAfterMs ?? 1) / 1000) : undefined;
}

export function answerError(error: FastifyError | Problem, request: FastifyRequest, reply: FastifyReply): void {
  const problem = error instanceof Problem ? error : translate(error, request);
  const { status } = problem;
  const retryAfter = retryAfterOf(problem);
  if (retryAfter !== undefined) reply.header("retry-after", retryAfter);
  if (status === 401) reply.header("www-authenticate", 'Bearer realm="jobgate"');
  // Fastify would close on a body that it stopped reading, and the reset would reach many clients before the answer.
  if (!request.raw.complete) reply.removeHeader("connection");
  // As bytes, or Fastify would add a charset that this media type doesn't have.
  reply
    .code(status)
    .type("application/problem+json")
    .send(Buffer.from(JSON.stringify(detailsOf(problem))));
}

function translate(error: FastifyError, request: FastifyRequest): Problem {
  if (error.code === "FST_ERR_CTP_BODY_TOO_LARGE") {
    const limit = request.routeOptions.bodyLimit;
    return new Problem("too_large", `The request's body is over the limit of ${limit} bytes. Send less at a time.`);
  }
  // Fastify's own sentence would repeat the URL, with any receipt or token in it.
  if (error.code === "FST_ERR_BAD_URL") return invalid("The path is not percent-encoded UTF-8.");
  if (error.statusCode && error.statusCode < 500) return invalid(`The request can't be read (${error.message}).`);
  request.server.logger.error({ err: error, requestId: request.id }, "Request failed");
  return new Problem("internal_error", `The gateway failed. Its log has the cause, under request ${request.id}.`);
}

export function answerNotFound({ method, url }: FastifyRequest): never {
  throw new Problem(
    "not_found",
    `There is no ${method} ${url.split("?")[0]!.slice(0, 300)}. /docs lists every endpoint.`,
  );
}

const unreadable: Record<string, [Code, string]> = {
  ERR_HTTP_REQUEST_TIMEOUT: ["request_timeout", "The request didn't arrive whole within limits.requestTimeout."],
  HPE_INVALID_EOF_STATE: ["invalid_request", "The connection ended before the request was whole."],
  HPE_HEADER_OVERFLOW: ["too_large", "The URL and headers are over the limit of 96 KiB."],
};

/** For a connection on which no request could be read. */
export function answerUnreadable(error: ConnectionError, socket: Socket): void {
  const problem = new Problem(
    ...(unreadable[error.code] ?? [
      "invalid_request",
      `The request is not valid HTTP/1.1 (${error.code}). Percent-encode spaces and all beyond ASCII in the URL.`,
    ]),
  );
  const body = JSON.stringify(detailsOf(problem));
  const head = `HTTP/1.1 ${problem.status} ${STATUS_CODES[problem.status]}\r\nConnection: close\r\n`;
  if (socket.writable && socket.writableLength === 0) {
    socket.write(`${head}Content-Type: application/problem+json\r\nContent-Length: ${body.length}\r\n\r\n${body}`);
  }
  socket.destroy();
}
