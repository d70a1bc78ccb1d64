import { describe, expect, test } from "vitest";
import { spawnGateway } from "../support/gateway.ts";
import { redisCall } from "../support/servers.ts";
import { backends, redis, stoppableBackends } from "./backends.ts";
import { drain, eventually, expectCounts, expectProblem, FOREVER, untilWaiting } from "./checks.ts";
import { gatewayOn, ownedBy } from "./deployment.ts";
import { queueName } from "./policies.ts";
import { follow } from "./subjects/events.ts";

// Faults that users of other queues reported, where a test has to stop or fill a server. The rest are in subjects/.

describe.concurrent.for(stoppableBackends)("$title", (backend) => {
  test("igrigorik/em-jack#17: a put after the server restarted goes to its own queue", async (context) => {
    const own = ownedBy(context);
    const server = await own(backend.start());
    const { api } = await gatewayOn(own, server.url);
    const queue = api.queue("emails");
    await queue.put("before");
    expect(await drain(queue)).toEqual(["before"]);
    await server.stop();
    await server.start();
    await eventually(() => expectCounts(queue));
    await queue.put("after");
    await expectCounts(api.queue("default"));
    expect(await drain(queue)).toEqual(["after"]);
  });

  test("taskforcesh/bullmq#4585: workers that waited through a restart get the next jobs", async (context) => {
    const own = ownedBy(context);
    const server = await own(backend.start());
    const { api } = await gatewayOn(own, server.url);
    const queue = api.queue("q");
    const waiters = [1, 2].map(() => queue.reserve({ wait: FOREVER }));
    await untilWaiting(api, queue, 2);
    await server.stop();
    await eventually(async () => expectProblem(await api.get(queue.path), "backend_unavailable"));
    await server.start();
    await untilWaiting(api, queue, 2);
    // Through another gateway, so that only the server can tell the first one of the jobs.
    await (await gatewayOn(own, server.url)).api.queue("q").putBatch(["x", "x"]);
    expect(await Promise.all(waiters)).toMatchObject([[{ body: "x" }], [{ body: "x" }]]);
  });
});

test.concurrent("taskforcesh/bullmq#1046: a full Redis refuses puts, and workers drain it", async (context) => {
  const own = ownedBy(context);
  const server = await own(redis.start());
  const { api } = await gatewayOn(own, server.url);
  const queue = api.queue("q");
  await queue.putBatch(Array(200).fill("x".repeat(40_000)));
  await redisCall(server.port, "CONFIG", "SET", "maxmemory", "5mb");

  expectProblem(await api.post(`${queue.path}/jobs`, { body: "x" }), "backend_full");
  expectProblem(await api.post("/v1/queues/new/jobs", { body: "x" }), "backend_full");
  await expectCounts(queue, { ready: 200 });
  const [job] = await queue.reserve();
  await queue.touch(job);
  await queue.release(job);
  expect((await drain(queue, { max: 10 })).length).toBe(200);
  await queue.put("room again");
});

test.concurrent.for(backends)(
  "fastify/sse#57: on $title, SIGTERM ends polls and streams cleanly, and the process exits",
  async (backend, context) => {
    const own = ownedBy(context);
    const { gateway, api } = await gatewayOn(own, (await own(backend.start())).url, spawnGateway);
    const queue = api.queue(queueName());
    const id = backend.features.includes("keep") && (await queue.put("x", { keep: 600, delay: 3600 }));
    const result = id && api.get(`${queue.jobPath(id)}/result?wait=${FOREVER}`);
    const stream = id && (await follow(api, queue, id));
    const poll = queue.reserve({ wait: FOREVER });
    await untilWaiting(api, queue, 1);

    await gateway.stop("SIGTERM");
    expect(gateway.child.exitCode).toBe(0);
    expect(await poll).toEqual([]);
    if (!id) return;
    expect((await result).status).toBe(202);
    // No `end`, because the job has not ended: the client is to reconnect.
    expect((await stream.ended).map(({ event }) => event)).toEqual(["state"]);
  },
);
