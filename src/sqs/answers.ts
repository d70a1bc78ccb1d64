import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { Problem } from "../errors/problem.ts";
import { fromProblem, invalidValue, SqsError } from "./errors.ts";
import { json, TARGET_HEADER } from "./protocols/json.ts";
import type { Protocol } from "./protocols/protocol.ts";
import { query } from "./protocols/query.ts";
import { MAX_MESSAGE_BYTES } from "./queues/sqs-queue.ts";
import { toSqsText } from "./text.ts";

export const protocolOf = ({ raw }: FastifyRequest): Protocol =>
  raw.headers[TARGET_HEADER] === undefined ? query : json;

export function send(reply: FastifyReply, { contentType }: Protocol, body: string): void {
  reply.header("content-type", contentType).header("x-amzn-requestid", reply.request.id);
  // With a serializer of its own, Fastify adds no charset to the media type.
  reply.serializer(String).send(body);
}

export function answerError(
  failure: FastifyError | Problem | SqsError,
  request: FastifyRequest,
  reply: FastifyReply,
): void {
  const error = toSqsError(failure, request);
  error.message = toSqsText(error.message);
  const protocol = protocolOf(request);
  // Programs that were written for the query protocol still go by its codes.
  if (protocol === json) reply.header("x-amzn-query-error", `${error.code};${error.fault}`);
  send(reply.code(error.status), protocol, protocol.writeError(error, request.id));
}

function toSqsError(error: FastifyError | Problem | SqsError, request: FastifyRequest): SqsError {
  if (error instanceof SqsError) return error;
  if (error instanceof Problem) return fromProblem(error);
  if (error.code === "FST_ERR_CTP_BODY_TOO_LARGE") {
    return invalidValue(
      `The request has over ${request.routeOptions.bodyLimit} bytes. A message or a batch has at most ${MAX_MESSAGE_BYTES}.`,
    );
  }
  if (error.statusCode && error.statusCode < 500) return invalidValue(`The request can't be read (${error.code}).`);
  request.server.logger.error({ err: error, requestId: request.id }, "Request failed");
  return new SqsError("InternalFailure", `The gateway failed. Its log has the cause, under request ${request.id}.`);
}

export function formatProblem(problem: Problem): { contentType: string; body: string } {
  return { contentType: query.contentType, body: query.writeError(fromProblem(problem), "") };
}
