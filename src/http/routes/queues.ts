import Type from "typebox";
import type { Gateway } from "../../gateway/gateway.ts";
import { listQueues } from "../../gateway/listing.ts";
import { kick, purge } from "../../gateway/operations/bulk.ts";
import { deleteQueue } from "../../gateway/operations/delete-queue.ts";
import { pause } from "../../gateway/operations/pause.ts";
import { type Overview, overviewOf } from "../../gateway/overview.ts";
import type { Queue } from "../../gateway/queue.ts";
import type { Push } from "../../push/push.ts";
import type { App } from "../route.ts";
import { Counts, Deleted, Kicked, Matched, QueuePage } from "../schemas/answers.ts";
import { KickQuery, ListQuery, META_FILTER, PauseQuery, PurgeQuery, QueueParams } from "../schemas/parameters.ts";
import { json, nothing, problems } from "../schemas/responses.ts";
import type { Counts as ShownCounts } from "../types.ts";
import { showCounts } from "../views.ts";

const QUEUE = "/v1/queues/:queue";
const read = { needs: "read" } as const;
const admin = { needs: "admin" } as const;
const operating = { tags: ["Operating"], params: QueueParams };

const listSchema = {
  operationId: "listQueues",
  tags: ["Looking"],
  summary: "List the queues of all backends",
  description: "By name, with their counts. A token sees only the queues that it reaches.",
  querystring: ListQuery,
  response: { 200: json("A page of queues.", QueuePage), ...problems() },
};

const countsSchema = {
  operationId: "getQueue",
  tags: ["Looking"],
  summary: "Count a queue's jobs",
  description: "A queue that nobody has used has zeros.",
  params: QueueParams,
  response: { 200: json("The counts.", Counts), ...problems() },
};

const kickSchema = {
  ...operating,
  operationId: "kick",
  summary: "Kick a queue's jobs of one state",
  description: `They become ready, with a fresh allowance of attempts. ${META_FILTER}`,
  querystring: KickQuery,
  response: { 200: json("How many were kicked.", Type.Union([Kicked, Matched])), ...problems("unsupported") },
};

const pauseSchema = {
  ...operating,
  operationId: "pause",
  summary: "Pause a queue",
  description: "A paused queue takes puts and hands out nothing.",
  querystring: PauseQuery,
  response: { 204: nothing("The queue is paused."), ...problems("unsupported") },
};

const resumeSchema = {
  ...operating,
  operationId: "resume",
  summary: "Resume a queue",
  description: "Its waiters get jobs again at once.",
  response: { 204: nothing("The queue is not paused."), ...problems("unsupported") },
};

const purgeSchema = {
  ...operating,
  operationId: "purge",
  summary: "Delete a queue's jobs of one state",
  description: `Jobs that enter the state after it began are left alone. ${META_FILTER}`,
  querystring: PurgeQuery,
  response: { 200: json("How many were deleted.", Type.Union([Deleted, Matched])), ...problems("unsupported") },
};

const deleteSchema = {
  ...operating,
  operationId: "deleteQueue",
  summary: "Delete a queue",
  description: "Removes its jobs, its pause, its kept outcomes and its idempotency records.",
  response: { 200: json("How many jobs were deleted.", Deleted), ...problems() },
};

export function queueRoutes(app: App, gateway: Gateway, push: Push): void {
  async function show(queue: Queue, counts: Overview): Promise<ShownCounts> {
    if (gateway.mountOf(queue.name) !== queue.mount) return { ...showCounts(queue, counts, 0), routed: false };
    const failing = await push.failingOf(queue, counts.paused);
    return showCounts(queue, counts, gateway.reservations.waiting(queue.name), failing);
  }

  app.get("/v1/queues", { schema: listSchema, config: read }, async ({ query, grant }) => {
    const { queues, next, unavailable } = await listQueues(gateway, query, (name) => grant.reaches(name));
    return {
      queues: await Promise.all(queues.map(({ queue, counts }) => show(queue, counts))),
      next,
      unavailable: unavailable.length > 0 ? unavailable : undefined,
    };
  });

  app.get(QUEUE, { schema: countsSchema, config: read }, async ({ params }) => {
    const queue = gateway.queue(params.queue);
    return show(queue, await overviewOf(gateway, queue));
  });

  app.post(`${QUEUE}/kick`, { schema: kickSchema, config: admin }, async ({ params, query }) => {
    const jobs = await kick(gateway.queue(params.queue), query);
    return query.dryRun ? { matched: jobs } : { kicked: jobs };
  });

  app.post(`${QUEUE}/pause`, { schema: pauseSchema, config: admin }, async ({ params, query }, reply) => {
    await pause(gateway.queue(params.queue), query.for);
    return reply.code(204).send();
  });

  app.post(`${QUEUE}/resume`, { schema: resumeSchema, config: admin }, async ({ params }, reply) => {
    const queue = gateway.queue(params.queue);
    await push.forgetFailures(queue);
    await pause(queue, 0);
    return reply.code(204).send();
  });

  app.post(`${QUEUE}/purge`, { schema: purgeSchema, config: admin }, async ({ params, query }) => {
    const jobs = await purge(gateway.queue(params.queue), query);
    return query.dryRun ? { matched: jobs } : { deleted: jobs };
  });

  app.delete(QUEUE, { schema: deleteSchema, config: admin }, async ({ params }) => {
    const queue = gateway.queue(params.queue);
    await push.forgetFailures(queue);
    return deleteQueue(queue);
  });
}
