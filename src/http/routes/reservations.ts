import type { FastifyReply, FastifyRequest } from "fastify";
import { conclude, type Delivery } from "../../gateway/delivery.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { reserveJob } from "../../gateway/operations.ts";
import { sendRawJob } from "../job-headers.ts";
import { isGone, whenGone, whenWritten } from "../presence.ts";
import { invalid } from "../problems.ts";
import type { App } from "../route.ts";
import { Reservations } from "../schemas/answers.ts";
import { Bytes } from "../schemas/bodies.ts";
import {
  JOB_PATH,
  JobParams,
  QueueParams,
  ReserveByIdQuery,
  ReserveManyQuery,
  ReserveQuery,
} from "../schemas/parameters.ts";
import { nothing, problems } from "../schemas/responses.ts";
import type { ReserveQuery as Query, ReservedJob } from "../types.ts";
import { showReserved } from "../views.ts";

const RAW = "application/octet-stream";

const reserved = {
  description: "What is available now, up to `max`; no jobs if `wait` ran out.",
  content: { "application/json": { schema: Reservations }, [RAW]: { schema: Bytes } },
};

const reserving = {
  tags: ["Working"],
  description:
    "Waiters are served first come, first served. With `Accept: application/octet-stream` the answer is one job's " +
    "raw body, with its other fields in `Job-*` headers.",
  response: { 200: reserved, 204: nothing("A raw reserve found no job."), ...problems("unsupported") },
};

const oneSchema = {
  ...reserving,
  operationId: "reserve",
  summary: "Reserve jobs of a queue",
  params: QueueParams,
  querystring: ReserveQuery,
};

const manySchema = {
  ...reserving,
  operationId: "reserveFromSeveral",
  summary: "Reserve jobs of up to 100 queues, on any mix of backends",
  querystring: ReserveManyQuery,
};

const byIdSchema = {
  operationId: "reserveJob",
  tags: ["Operating"],
  summary: "Reserve one job by its id",
  description: "Takes a ready, delayed or buried job, even from a paused queue.",
  params: JobParams,
  querystring: ReserveByIdQuery,
  response: { 200: reserved, ...problems("job_not_found", "job_reserved", "unsupported") },
};

export function reservationRoutes(app: App, gateway: Gateway): void {
  async function reserve(names: string[], query: Query, reply: FastifyReply): Promise<void> {
    const raw = wantsRaw(reply.request);
    if (raw && (query.max ?? 1) > 1) throw invalid(`max must be 1 with Accept: ${RAW}. Ask for JSON to get more.`);
    const queues = names.map((name) => gateway.queue(name));
    const options = raw ? { ...query, max: 1 } : query;
    deliver(reply, await gateway.reservations.reserve(queues, options, (listener) => whenGone(reply, listener)));
  }

  app.post("/v1/queues/:queue/reservations", { schema: oneSchema, config: { needs: "work" } }, (request, reply) =>
    reserve([request.params.queue], request.query, reply),
  );

  app.post("/v1/reservations", { schema: manySchema, config: { needs: "work" } }, (request, reply) => {
    const names = [...new Set(request.query.queue)];
    for (const name of names) request.grant.check("work", name);
    return reserve(names, request.query, reply);
  });

  const byIdRoute = { schema: byIdSchema, config: { needs: "admin" } } as const;
  app.post(`${JOB_PATH}/reservations`, byIdRoute, async ({ params, query }, reply) => {
    deliver(reply, [await reserveJob(gateway.queue(params.queue), params.id, query.ttr)]);
  });
}

function wantsRaw({ raw: { headers } }: FastifyRequest): boolean {
  return headers.accept?.toLowerCase().startsWith(RAW) === true;
}

function deliver(reply: FastifyReply, deliveries: Delivery[]): void {
  const concludeAll = (reached: boolean): void => {
    for (const delivery of deliveries) conclude(delivery, reached);
  };
  if (isGone(reply)) {
    reply.hijack();
    concludeAll(false);
    return;
  }
  if (wantsRaw(reply.request)) {
    const [first] = deliveries;
    if (first) sendRawJob(reply, first.queue.name, first.jobs[0]!);
    else reply.code(204).send();
  } else {
    const shown: ReservedJob[] = [];
    for (const { queue, jobs } of deliveries) for (const job of jobs) shown.push(showReserved(queue.name, job));
    reply.send({ jobs: shown });
  }
  whenWritten(reply, concludeAll);
}
