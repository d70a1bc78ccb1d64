import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { asProblem, codes, invalid, Problem } from "../errors/problem.ts";
import type { ItemResult, ProblemDetails } from "./types.ts";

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
  const problem = asProblem(error);
  return { status: problem.status, code: problem.code, detail: problem.message, retryAfter: retryAfterOf(problem) };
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
  const { contentType, body } = formatProblem(problem);
  // As bytes, or Fastify would add a charset that this media type doesn't have.
  reply.code(status).type(contentType).send(Buffer.from(body));
}

export function formatProblem(problem: Problem): { contentType: string; body: string } {
  return { contentType: "application/problem+json", body: JSON.stringify(detailsOf(problem)) };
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
