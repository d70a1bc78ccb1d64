import { isUtf8 } from "node:buffer";
import type { FastifyError, FastifyReply, FastifyRequest } from "fastify";
import { Problem } from "../errors/problem.ts";
import { LARGE_BYTES, MemoryBudget } from "../gateway/calls/memory-budget.ts";
import { takeBodiesAsBytes } from "../serving/intake.ts";
import { Port } from "../serving/port.ts";
import type { Services } from "../serving/services.ts";
import { actionNamed } from "./actions/index.ts";
import { Call, HandOver } from "./call.ts";
import { admit, identify } from "./caller.ts";
import { fromProblem, invalidValue, SqsError } from "./errors.ts";
import { Input } from "./input.ts";
import { Step } from "./move-tasks/step.ts";
import { MOVE_TASKS } from "./move-tasks/task.ts";
import { json, TARGET_HEADER } from "./protocols/json.ts";
import type { Output, Protocol } from "./protocols/protocol.ts";
import { query } from "./protocols/query.ts";
import { Directory } from "./queues/directory.ts";
import type { Claim } from "./signature.ts";
import { toCarried } from "./text.ts";

/** A message has at most 1 MiB, and JSON can take six bytes for each of them. */
const MAX_REQUEST_BYTES = 7 * 2 ** 20;
/** Of `limits.bufferedBytes`, for bodies whose signature can't be checked until they are whole. */
const UNVERIFIED_SHARE = 1 / 8;
const NO_BODY = Buffer.alloc(0);

declare module "fastify" {
  interface FastifyRequest {
    sqsClaim: Claim | undefined;
  }
}

/** Builds the port that speaks Amazon SQS, and doesn't listen. */
export function buildSqs(services: Services): Port {
  const port = new Port(services, { answerError, formatProblem });
  const { app } = port;
  const { gateway } = services;
  const directory = new Directory(gateway);
  gateway.handleDue(MOVE_TASKS, (record, mount) => new Step(gateway, directory, record, mount).take());
  const unverified = new MemoryBudget(services.config.limits.bufferedBytes * UNVERIFIED_SHARE);

  app.setErrorHandler(answerError).decorateRequest("sqsClaim");
  app.addHook("onClose", async () => directory.close());
  app.addHook("onRequest", (request, _, done) => {
    if (request.is404) throw new SqsError("InvalidAction", "This port speaks Amazon SQS, which has only POST and GET.");
    request.sqsClaim = admit(request, services);
    done();
  });
  takeBodiesAsBytes(app, unverified);

  async function handler(request: FastifyRequest, reply: FastifyReply): Promise<FastifyReply> {
    const body = (request.body as Buffer | undefined) ?? NO_BODY;
    const caller = identify(request, body, request.sqsClaim, services);
    request.grant = caller.grant;
    caller.grant.spend(1);
    if (body.length >= LARGE_BYTES) transfer(reply, body.length, unverified, gateway.memory);
    if (!isUtf8(body)) throw new SqsError("InvalidMessageContents", "The request's body is not UTF-8.");

    const protocol = protocolOf(request);
    const { action, members } = protocol.read(request, body.toString());
    const run = actionNamed(action);
    request.operation = `sqs${action}`;
    const result = await run(new Call(new Input(members), caller, reply, services, directory));
    const answer = (output: Output): void => send(reply, protocol, protocol.write(action, output, request.id));
    if (result instanceof HandOver)
      app.handOvers.handOver(reply, result.deliveries, (sent) => answer(result.show(sent)));
    else answer(result);
    return reply;
  }

  const anyBody = { schema: { body: {} }, validatorCompiler: () => () => true, bodyLimit: MAX_REQUEST_BYTES };
  app.post("/*", anyBody, handler).get("/*", { exposeHeadRoute: false }, handler);
  return port;
}

const protocolOf = ({ raw }: FastifyRequest): Protocol => (raw.headers[TARGET_HEADER] === undefined ? query : json);

/** Counts a body against another budget. The first releases it when the request ends, so it is given back just then. */
function transfer(reply: FastifyReply, bytes: number, from: MemoryBudget, to: MemoryBudget): void {
  if (to.isFull()) throw to.overloaded();
  if (reply.raw.closed) return;
  from.release(bytes);
  to.hold(bytes);
  reply.raw.once("close", () => {
    to.release(bytes);
    from.hold(bytes);
  });
}

function send(reply: FastifyReply, { contentType }: Protocol, body: string): void {
  reply.header("content-type", contentType).header("x-amzn-requestid", reply.request.id);
  // With a serializer of its own, Fastify adds no charset to the media type.
  reply.serializer(String).send(body);
}

function answerError(failure: FastifyError | Problem | SqsError, request: FastifyRequest, reply: FastifyReply): void {
  const error = toSqsError(failure, request);
  error.message = toCarried(error.message);
  const protocol = protocolOf(request);
  // Programs that were written for the query protocol still go by its codes.
  if (protocol === json) reply.header("x-amzn-query-error", `${error.code};${error.fault}`);
  send(reply.code(error.status), protocol, protocol.writeError(error, request.id));
}

function toSqsError(error: FastifyError | Problem | SqsError, request: FastifyRequest): SqsError {
  if (error instanceof SqsError) return error;
  if (error instanceof Problem) return fromProblem(error);
  if (error.code === "FST_ERR_CTP_BODY_TOO_LARGE") {
    return invalidValue(`The request has over ${MAX_REQUEST_BYTES} bytes. A message or a batch has at most 1048576.`);
  }
  if (error.statusCode && error.statusCode < 500) return invalidValue(`The request can't be read (${error.code}).`);
  request.server.logger.error({ err: error, requestId: request.id }, "Request failed");
  return new SqsError("InternalFailure", `The gateway failed. Its log has the cause, under request ${request.id}.`);
}

function formatProblem(problem: Problem): { contentType: string; body: string } {
  return { contentType: query.contentType, body: query.writeError(fromProblem(problem), "") };
}
