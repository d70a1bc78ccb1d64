import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { Bury, Client } from "../../src/client/node.ts";
import { spawnGateway, startGateway } from "../support/gateway.ts";
import { clusterUrl, startKestrel } from "../support/kestrel.ts";
import { removeDir, scratchDir, startBeanstalkd, startRedis } from "../support/servers.ts";
import { closing, deferred, freshQueue, numbers, startRelay } from "./setup.ts";

const backends = ["embedded", "redis", "beanstalk", "kestrel"];
let data;
let servers;
let gateway;
let client;

beforeAll(async () => {
  data = await scratchDir();
  servers = await Promise.all([startRedis(), startBeanstalkd(), startKestrel()]);
  const [redis, beanstalk, kestrel] = servers;
  gateway = await startGateway({
    backends: {
      embedded: `embedded:${data}`,
      redis: redis.url,
      beanstalk: beanstalk.url,
      kestrel: clusterUrl([kestrel]),
    },
    queues: backends.map((backend) => ({ match: `${backend}-*`, backend })),
  });
  client = new Client({ url: gateway.url });
});

afterAll(async () => {
  await gateway.close();
  await Promise.all([removeDir(data), ...servers.map((server) => server.close())]);
});

function startWorker(queue, handler, options = {}, through = client) {
  const errors = [];
  const worker = through.work(queue, handler, { onError: (error) => errors.push(error), ...options });
  onTestFinished(() => worker.stop());
  return { stop: worker.stop, errors };
}

const drained = (queue, through = client) =>
  expect.poll(() => through.counts(queue)).toMatchObject({ ready: 0, delayed: 0, reserved: 0 });

test("on every backend, a handler that runs for several times its ttr gets its job once", async () => {
  const queues = backends.map(freshQueue);
  const runs = [];
  const { errors } = startWorker(
    queues,
    async (job, { signal }) => {
      runs.push(job.queue);
      await sleep(4500, undefined, { signal });
    },
    { concurrency: 8, ttr: 1.5 },
  );
  for (const queue of queues) await client.put(queue, "slow");
  await expect.poll(() => runs.length).toBe(4);
  for (const queue of queues) await drained(queue);
  expect([runs.toSorted(), errors]).toEqual([queues.toSorted(), []]);
});

test("a worker reserves no more than it can run, and for half a minute", async () => {
  const [queue, gate, started] = [freshQueue(), deferred(), []];
  await Promise.all(numbers(20).map((body) => client.put(queue, body)));
  startWorker(queue, (job) => started.push(job) && gate.promise, { concurrency: 3 });
  await expect.poll(() => started.length).toBe(3);
  expect(await client.counts(queue)).toMatchObject({ ready: 17, reserved: 3, waiting: 0 });
  expect(Date.parse(started[0].reservedUntil)).toBeLessThanOrEqual(Date.now() + 30_000);
  gate.resolve();
  await drained(queue);
  expect(started.map(({ body }) => body)).toEqual(numbers(20));
});

test("a worker whose onError throws still settles its jobs, and so does one whose handler throws no error", async () => {
  const queue = freshQueue();
  const uncaught = [];
  process.setUncaughtExceptionCaptureCallback((error) => uncaught.push(error));
  onTestFinished(() => process.setUncaughtExceptionCaptureCallback(null));
  const fault = new Error("the log is gone");
  const onError = () => {
    throw fault;
  };
  await client.putBatch(queue, [{ body: "a" }, { body: "b" }], { maxAttempts: 1 });
  const { stop } = startWorker(queue, () => Promise.reject(Object.create(null)), { onError });
  await expect.poll(() => client.counts(queue)).toMatchObject({ buried: 2 });
  await stop();
  expect(uncaught).toEqual([fault, fault]);
});

test("a thrown error is the reason of the release, and a returned value the result", async () => {
  const queue = freshQueue();
  const { errors } = startWorker(queue, async (job, { progress }) => {
    await progress(0.5);
    if (job.attempts === 1) throw new Error("SMTP is down");
    return { after: job.reason, progress: (await client.job(queue, job.id)).progress };
  });
  const { id } = await client.put(queue, "x", { keep: 60 });
  expect(JSON.parse((await client.result(queue, id)).text())).toEqual({ after: "SMTP is down", progress: 0.5 });
  expect(errors).toMatchObject([{ message: "SMTP is down" }]);
});

test.each([
  ["throws Bury", () => Promise.reject(new Bury("no such user")), "no such user"],
  ["returns too large a result", () => "x".repeat(2 ** 20 + 1), "Its result was refused"],
  ["throws a huge, broken message", () => Promise.reject(`a${"😀".repeat(9000)}`), "a😀"],
])("a job whose handler %s is buried with the reason", async (name, handler, reason) => {
  const queue = freshQueue();
  startWorker(queue, handler);
  const { id } = await client.put(queue, "x", { keep: 60, maxAttempts: name.includes("huge") ? 1 : 100 });
  await expect(client.result(queue, id)).rejects.toMatchObject({ reason: expect.stringContaining(reason) });
  expect(await client.job(queue, id)).toMatchObject({ attempts: 1 });
});

test("on Kestrel a failing job neither spins nor holds up the others", async () => {
  const [queue, failedAt, done] = [freshQueue("kestrel"), [], []];
  for (const body of ["bad", "good"]) await client.put(queue, body);
  startWorker(queue, ({ body }) => {
    if (body === "good") return done.push(body);
    failedAt.push(performance.now());
    throw new Error("bad");
  });
  await expect.poll(() => [failedAt.length > 1, done]).toEqual([true, ["good"]]);
  expect(failedAt[1] - failedAt[0]).toBeGreaterThan(990);
});

test("the handler's signal aborts when its job is cancelled", async () => {
  const [queue, started] = [freshQueue(), deferred()];
  const handler = (_, { signal }) => {
    started.resolve(signal);
    return once(signal, "abort");
  };
  const { errors, stop } = startWorker(queue, handler, { ttr: 2 });
  const { id } = await client.put(queue, "x");
  const signal = await started.promise;
  await client.cancel(queue, id, { force: true });
  await stop();
  expect([signal.reason, ...errors]).toMatchObject([{ code: "job_not_found" }, { code: "job_not_found" }]);
});

test("the handler's signal aborts when the gateway is out of reach for longer than the ttr", async () => {
  const [queue, relay, lost] = [freshQueue(), await startRelay(gateway), deferred()];
  const handler = async (_, { signal }) => {
    relay.close();
    await once(signal, "abort");
    lost.resolve(signal.reason);
    throw signal.reason;
  };
  await client.put(queue, "x");
  startWorker(queue, handler, { ttr: 0.5 }, new Client({ url: relay.url, retryFor: 0 }));
  expect(await lost.promise).toMatchObject({ code: "stale_receipt" });
});

test("a signal stops the worker, which finishes its jobs and takes no more", async () => {
  const [queue, gate, controller] = [freshQueue(), deferred(), new AbortController()];
  await Promise.all(numbers(5).map((body) => client.put(queue, body)));
  const worker = client.work(queue, () => gate.promise, { concurrency: 2, signal: controller.signal });
  await expect.poll(() => client.counts(queue)).toMatchObject({ reserved: 2 });
  controller.abort();
  gate.resolve();
  await worker;
  expect(await client.counts(queue)).toMatchObject({ ready: 3, reserved: 0 });
});

test("a worker ends with an error that no retry can mend", async () => {
  await expect(client.work("no spaces", () => {})).rejects.toMatchObject({ code: "invalid_request" });
});

test("a worker outlives a restart of the gateway, and acknowledges what it finished meanwhile", async () => {
  const restarting = closing(await spawnGateway());
  const [patient, gate, runs] = [new Client({ url: restarting.url, retryFor: 0 }), deferred(), []];
  const { errors } = startWorker(
    "q",
    ({ body }) => runs.push(body) && gate.promise,
    { concurrency: 2, ttr: 60 },
    patient,
  );
  await patient.put("q", "before");
  await expect.poll(() => runs).toEqual(["before"]);
  await restarting.stop();
  gate.resolve();
  await expect.poll(() => errors.length).toBe(1);
  await restarting.start();
  await patient.put("q", "after");
  await drained("q", patient);
  expect([runs, errors.length]).toEqual([["before", "after"], 1]);
});
