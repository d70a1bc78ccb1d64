import { setTimeout as sleep } from "node:timers/promises";
import { pino } from "pino";
import { expect, test } from "vitest";
import { beanstalkd, embedded, kestrel, redis } from "../conformance/backends.ts";
import {
  bodiesOf,
  drain,
  eventually,
  expectCounts,
  FOREVER,
  hold,
  numbered,
  reserveOne,
} from "../conformance/checks.ts";
import { ownedBy, stopAtOnce } from "../conformance/deployment.ts";
import { putFlow } from "../conformance/subjects/flows.ts";
import { setPolicy } from "../conformance/subjects/stored-policies.ts";
import { connectApi } from "../support/api.ts";
import { startGateway } from "../support/gateway.ts";

/** Lets `fill` use a queue on one backend, then starts the gateway again with that queue routed to Redis. */
async function reroute(context, from, fill) {
  const own = ownedBy(context);
  const [old, fresh] = await Promise.all([own(from.start()), own(redis.start())]);
  const first = await startGateway({ ...stopAtOnce, backends: { main: old.url } });
  const firstApi = await own(connectApi(first.url));
  const before = await fill(firstApi.queue("mail"), firstApi).finally(first.close);

  const warnings = [];
  const logger = pino({ level: "warn" }, { write: (line) => warnings.push(JSON.parse(line)) });
  const second = await own(startGateway({ ...stopAtOnce, backends: { main: fresh.url, old: old.url } }, { logger }));
  const api = await own(connectApi(second.url));
  const migrate = async (query) => (await api.post("/v1/queues/mail/migrate", { query })).json;
  return { api, queue: api.queue("mail"), before, migrate, warnings };
}

test.concurrent("jobs move from the embedded store with their states, times, attempts and options", async (context) => {
  const { api, queue, before, migrate, warnings } = await reroute(context, embedded, async (queue) => {
    const options = { key: "k", priority: 3, ttl: 7200, keep: 60, maxAttempts: 9, unique: "u" };
    await queue.bury(await hold(queue, "buried"), { reason: "broken" });
    await queue.release(await hold(queue, "retry", options), { delay: 3600, reason: "later" });
    await queue.putBatch(numbered(700));
    return [(await queue.peek({ state: "buried" })).jobs[0], (await queue.peek({ state: "delayed" })).jobs[0]];
  });
  await expectCounts(queue, { stranded: 702 });
  expect(warnings).toContainEqual(expect.objectContaining({ backend: "old", queues: ["mail"] }));
  expect((await api.get("/v1/queues")).json.queues).toMatchObject([
    { name: "mail", backend: "main", stranded: 702 },
    { name: "mail", backend: "old", routed: false, ready: 700 },
  ]);

  expect(await migrate({ dryRun: true })).toEqual({ moved: 702, remaining: 0 });
  expect(await migrate({ max: 100 })).toEqual({ moved: 100, remaining: 602 });
  expect(await migrate()).toEqual({ moved: 602, remaining: 0 });
  expect((await queue.counts()).stranded).toBeUndefined();
  for (const job of before)
    expect((await queue.peek({ state: job.state })).jobs).toEqual([{ ...job, id: expect.any(String) }]);
  expect(await drain(queue, { max: 1000 })).toEqual(numbered(700));
});

test.concurrent("jobs keep their order when several calls migrate them at once", async (context) => {
  const { queue, migrate } = await reroute(context, embedded, (queue) => queue.putBatch(numbered(700)));
  await Promise.all([5, 20, 50, 100].map((max) => migrate({ max })));
  await eventually(async () => expect(await migrate()).toMatchObject({ remaining: 0 }));
  await eventually(() => expectCounts(queue, { ready: 700 }));
  expect(await drain(queue, { max: 1000 })).toEqual(numbered(700));
});

test.concurrent("jobs in work and pending ones remain, and their receipts stay good", async (context) => {
  const { queue, before, migrate } = await reroute(context, embedded, async (queue, api) => {
    await putFlow(api, [
      { queue: "mail", name: "first", body: "first" },
      { queue: "mail", after: ["first"], body: "second" },
    ]);
    return reserveOne(queue);
  });
  expect(await migrate()).toEqual({ moved: 0, remaining: 2 });
  await queue.touch(before);
  await queue.ack(before);
  await eventually(async () => expect(await migrate()).toEqual({ moved: 1, remaining: 0 }));
  expect(await drain(queue)).toEqual(["second"]);
});

test.concurrent("jobs that others wait for move too, so that their flow can finish", async (context) => {
  const { queue, migrate } = await reroute(context, embedded, async (queue, api) => {
    await putFlow(api, [
      { queue: "mail", name: "buried", body: "buried" },
      { queue: "mail", name: "ready", body: "ready" },
      { queue: "mail", body: "plain" },
      { queue: "mail", after: ["buried", "ready"], body: "last" },
    ]);
    await queue.bury(await reserveOne(queue));
  });
  expect(await migrate({ dryRun: true })).toEqual({ moved: 3, remaining: 1 });
  const waiting = reserveOne(queue, { wait: FOREVER });
  await eventually(() => expectCounts(queue, { waiting: 1 }));
  expect(await migrate()).toEqual({ moved: 3, remaining: 1 });
  expect((await waiting).body).toBe("ready");
  await queue.ack(await waiting);
  expect(await drain(queue)).toEqual(["plain"]);
  expect(await migrate()).toEqual({ moved: 0, remaining: 1 });
  await queue.kick();
  expect(await drain(queue)).toEqual(["buried"]);
  await eventually(async () => expect(await migrate()).toEqual({ moved: 1, remaining: 0 }));
  expect(await drain(queue)).toEqual(["last"]);
});

test.concurrent("the pause, policy and schedules move too, and maxLength keeps no moved job out", async (context) => {
  const { api, queue, migrate } = await reroute(context, embedded, async (queue, api) => {
    await queue.putBatch(numbered(3));
    await setPolicy(api, queue, { maxLength: 1 });
    await api.request("PUT", `${queue.path}/schedules/yearly`, { json: { cron: "@yearly", job: { body: "x" } } });
    await queue.pause();
  });
  expect(await migrate()).toEqual({ moved: 3, remaining: 0 });
  await expectCounts(queue, { ready: 3, paused: true });
  expect((await api.get(`${queue.path}/policy`)).json.stored).toEqual({ maxLength: 1 });
  expect((await api.get("/v1/schedules")).json.schedules).toMatchObject([{ queue: "mail", name: "yearly" }]);
  expect((await api.get("/v1/queues")).json.queues).toMatchObject([{ backend: "main" }]);
});

test.concurrent("jobs move from a paused tube of beanstalkd with their states, times and attempts", async (context) => {
  const { queue, before, migrate } = await reroute(context, beanstalkd, async (queue) => {
    await queue.bury(await hold(queue, "buried", { priority: 3 }));
    const delayed = await queue.job(await queue.put("delayed", { delay: 3600 }));
    await queue.putBatch(numbered(600), { ttr: 50 });
    await queue.pause();
    return delayed;
  });
  expect(await migrate()).toEqual({ moved: 602, remaining: 0 });
  await expectCounts(queue, { ready: 600, delayed: 1, buried: 1, paused: true });
  expect((await queue.peek({ state: "buried" })).jobs).toMatchObject([{ body: "buried", priority: 3, attempts: 1 }]);
  const [delayed] = (await queue.peek({ state: "delayed" })).jobs;
  expect(Math.abs(Date.parse(delayed.readyAt) - Date.parse(before.readyAt))).toBeLessThan(10_000);
  await queue.resume();
  const jobs = await queue.reserve({ max: 1000 });
  expect(bodiesOf(jobs)).toEqual(numbered(600));
  expect(jobs[0]).toMatchObject({ attempts: 1, ttr: 50 });
});

test.concurrent("delayed jobs of beanstalkd keep their order, and none becomes due earlier", async (context) => {
  const { queue, before, migrate } = await reroute(context, beanstalkd, async (queue, api) => {
    const putAt = Date.now();
    for (const body of numbered(60)) {
      await queue.put(body, { delay: 3600 });
      await api.queue("other").put("stays", { delay: 3600 });
    }
    return putAt;
  });
  // The calls spread over a second, so that the server's rounding differs among them.
  for (let left = 50; left >= 0; left -= 10) {
    expect(await migrate({ max: 10 })).toEqual({ moved: 10, remaining: left });
    await sleep(200);
  }
  const { jobs } = await queue.peek({ state: "delayed", limit: 100 });
  expect(bodiesOf(jobs)).toEqual(numbered(60));
  expect(Date.parse(jobs[0].readyAt)).toBeGreaterThanOrEqual(before + 3_600_000);
});

test.concurrent("jobs move from Kestrel in their order", async (context) => {
  const { queue, migrate } = await reroute(context, kestrel, (queue) => queue.putBatch(numbered(20)));
  expect(await migrate()).toEqual({ moved: 20, remaining: 0 });
  expect((await queue.peek()).jobs[0]).toMatchObject({ priority: 1000, attempts: 0 });
  expect(await drain(queue)).toEqual(numbered(20));
});
