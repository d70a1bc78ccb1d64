// The three routes of a cycle on BullMQ, by its documented way of fetching jobs by hand. It does the least that
// works: a job in work is remembered, not read again, and a finished one is removed, not kept.
import { randomUUID } from "node:crypto";
import { type Job, Queue, Worker } from "bullmq";
import { bareApp } from "./app.ts";

const [port, redisPort] = process.argv.slice(2).map(Number);
const connection = { host: "127.0.0.1", port: redisPort };
const queues = new Map<string, { queue: Queue<string>; worker: Worker<string> }>();
const held = new Map<string, Job<string>>();

function open(name: string) {
  if (!queues.has(name)) {
    const queue = new Queue<string>(name, { connection, defaultJobOptions: { removeOnComplete: true } });
    queues.set(name, { queue, worker: new Worker<string>(name, null, { connection, lockDuration: 60_000 }) });
  }
  return queues.get(name)!;
}

const app = bareApp();
type Named = { Params: { queue: string } };

app.post<Named & { Body: Buffer }>("/v1/queues/:queue/jobs", async (request, reply) => {
  const { id } = await open(request.params.queue).queue.add("job", request.body.toString());
  reply.code(201);
  return { id };
});

app.post<Named>("/v1/queues/:queue/reservations", async ({ params: { queue } }) => {
  const receipt = randomUUID();
  const job = await open(queue).worker.getNextJob(receipt, { block: false });
  if (!job) return { jobs: [] };
  held.set(receipt, job);
  return { jobs: [{ id: job.id, body: job.data, url: `/v1/queues/${queue}/jobs/${job.id}?receipt=${receipt}` }] };
});

app.delete<{ Querystring: { receipt: string } }>("/v1/queues/:queue/jobs/:id", async ({ query }, reply) => {
  await held.get(query.receipt)!.moveToCompleted(undefined, query.receipt, false);
  held.delete(query.receipt);
  reply.code(204);
});

await app.listen({ host: "127.0.0.1", port });
