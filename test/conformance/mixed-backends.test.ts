import { expect, test } from "vitest";
import { bodiesOf, eventually, expectCounts, expectProblem, FOREVER, hold, untilWaiting } from "./checks.ts";
import { gatewayOn } from "./deployment.ts";
import { kinds, startMix } from "./mix.ts";
import { reserveFrom } from "./subjects/several-queues.ts";

test.concurrent("one reserve and one acknowledgement span every backend", async (context) => {
  const { api, queues } = await startMix(context);
  for (const queue of queues) await queue.put(queue.name);
  const jobs = await reserveFrom(api, queues.toReversed(), { max: 10 });
  expect(bodiesOf(jobs)).toEqual(queues.map(({ name }) => name).toReversed());
  const { json } = await api.post("/v1/acks", {
    json: { jobs: jobs.map(({ queue, id, receipt }) => ({ queue, id, receipt })) },
  });
  expect(json.results).toEqual(Array(4).fill({ status: 204 }));
  for (const [index, queue] of queues.entries()) await expectCounts(queue, { backend: kinds[index] });
});

test.concurrent("a put on any backend wakes a worker that waits on them all", async (context) => {
  const { api, queues } = await startMix(context);
  for (const queue of queues) {
    const waiter = reserveFrom(api, queues, { wait: FOREVER });
    await untilWaiting(api, queue, 1);
    await queue.put("x");
    expect(await waiter).toMatchObject([{ queue: queue.name }]);
  }
});

test.concurrent("an option that one of the queues lacks refuses the whole reserve", async (context) => {
  const { api, queues } = await startMix(context);
  await queues[0].put("x");
  const answer = await api.post("/v1/reservations", { query: { queue: ["embedded-1", "beanstalk-1"], round: true } });
  expectProblem(answer, "unsupported", /round.*beanstalk/);
  await expectCounts(queues[0], { ready: 1 });
});

test.concurrent("one backend's outage leaves the others at work", async (context) => {
  const { api, queues, servers } = await startMix(context);
  const [local, onRedis, ...rest] = queues;
  await servers.redis.stop();
  await eventually(async () => expectProblem(await api.get(onRedis.path), "backend_unavailable"));

  for (const queue of [local, ...rest]) await queue.put("x");
  const { json } = await api.get("/v1/queues");
  expect(json.unavailable).toEqual(["redis"]);
  expect(json.queues).toHaveLength(3);
  expect((await api.get("/readyz")).status).toBe(200);
  expect((await api.get("/v1/backends")).json.backends).toMatchObject(
    kinds.map((kind) => ({ name: kind, kind, up: kind !== "redis" })),
  );
  expect(await reserveFrom(api, [onRedis, local, ...rest], { max: 10 })).toHaveLength(3);
});

test.concurrent("the list of queues pages through every backend, each queue once", async (context) => {
  const { api } = await startMix(context);
  const names = kinds.flatMap((kind) => [1, 2, 3].map((number) => `${kind}-${number}`));
  await Promise.all(names.map((name) => api.queue(name).put("x")));
  const listed = [];
  let cursor: string | undefined;
  do {
    const { json } = await api.get("/v1/queues", { query: { limit: 5, cursor } });
    expect(json.queues.length).toBeLessThanOrEqual(5);
    listed.push(...json.queues);
    cursor = json.next;
  } while (cursor !== undefined);
  expect(listed.map(({ name }) => name).sort()).toEqual(names.sort());
  for (const { name, backend, ready } of listed) expect([backend, ready]).toEqual([name.split("-")[0], 1]);
});

test.concurrent("a queue that is routed away from the backend holding it is listed as such", async (context) => {
  const { api, own, servers } = await startMix(context);
  await (await gatewayOn(own, servers.redis.url)).api.queue("stray").putBatch(["a", "b"]);
  await api.queue("stray").put("c");
  const { queues } = (await api.get("/v1/queues")).json;
  expect(queues).toHaveLength(2);
  expect(queues.find(({ backend }) => backend === "redis")).toMatchObject({ name: "stray", ready: 2, routed: false });
  expect(queues.find(({ backend }) => backend === "embedded").routed).not.toBe(false);
});

test.concurrent("a backend is durable only if its jobs outlive a restart", async (context) => {
  const { api } = await startMix(context);
  // The test's Redis and beanstalkd write nothing to disk.
  expect((await api.get("/v1/backends")).json.backends.slice(0, 3)).toMatchObject([
    { name: "embedded", durable: true },
    { name: "redis", durable: false },
    { name: "beanstalk", durable: false },
  ]);
});

test.concurrent("the results of acks reach the worker even if the reserve then fails", async (context) => {
  const { servers, api, queues } = await startMix(context);
  const [up, down] = [queues[0], api.queue("beanstalk-1")];
  const ackOf = ({ queue, id, receipt }) => ({ queue, id, receipt });
  const [settled, stuck] = [ackOf(await hold(up)), ackOf(await hold(down))];
  await servers.beanstalk.stop();
  await eventually(async () => expectProblem(await api.post(`${down.path}/reservations`), "backend_unavailable"));
  expect(await api.post(`${down.path}/reservations`, { json: { acks: [settled] } })).toMatchObject({
    status: 200,
    json: {
      jobs: [],
      results: [{ status: 204 }],
      failure: { status: 503, code: "backend_unavailable", retryAfter: 1 },
    },
  });
  await expectCounts(up);
  expectProblem(await api.post(`${down.path}/reservations`, { json: { acks: [stuck] } }), "backend_unavailable");
});

test.concurrent("a backend that keeps jobs only in memory has a warning", async (context) => {
  const { backends } = (await (await startMix(context)).api.get("/v1/backends")).json;
  const warnings = Object.fromEntries(backends.map(({ kind, warning }) => [kind, warning]));
  expect(warnings).toMatchObject({
    embedded: undefined,
    redis: expect.stringMatching(/memory/),
    beanstalk: expect.stringMatching(/memory/),
  });
});
