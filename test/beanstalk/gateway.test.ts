import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { configure } from "../../src/config/config.ts";
import { connectApi } from "../support/api.ts";
import { spawnGateway, startGateway } from "../support/gateway.ts";
import { startProxy } from "../support/proxy.ts";
import { startBeanstalkd } from "../support/servers.ts";

async function setUp({ start = startGateway, backend = {}, env = undefined, ...settings } = {}) {
  const server = await startBeanstalkd({ binlog: true });
  const proxy = await startProxy(server.port);
  const url = `beanstalk://127.0.0.1:${proxy.port}`;
  const gateway = await start({ backends: { main: { url, ...backend } }, ...settings }, env);
  const api = connectApi(gateway.url);
  onTestFinished(async () => {
    await api.close();
    await gateway.close();
    await Promise.all([proxy.close(), server.close()]);
  });
  const readiness = (status) => expect.poll(async () => (await api.get("/readyz")).status).toBe(status);
  return { server, proxy, gateway, api, readiness, queue: api.queue("work") };
}

const limits = { drain: 0.001 };

test("the BEANSTALK_* variables are a put's defaults, below a rule and the request", async () => {
  const { api, queue } = await setUp({
    start: spawnGateway,
    queues: [{ match: "ruled", priority: 5 }],
    env: {
      BEANSTALK_DEFAULT_JOB_PRIORITY: "1024",
      BEANSTALK_DEFAULT_JOB_DELAY: "600",
      BEANSTALK_DEFAULT_JOB_TTR: "60",
      BEANSTALK_READ_BUFFER_SIZE: "7",
    },
  });
  const stored = async (where, query) => (await where.job(await where.put("job", query))).stats;
  expect(await stored(queue)).toMatchObject({ pri: 1024, delay: 600, ttr: 60 });
  expect(await stored(api.queue("ruled"))).toMatchObject({ pri: 5, delay: 600, ttr: 60 });
  expect(await stored(queue, { priority: 0, delay: 0, ttr: 9 })).toMatchObject({ pri: 0, delay: 0, ttr: 9 });
});

test("the BEANSTALK_* variables reach only beanstalkd, give way to a setting, and are checked", () => {
  const url = "beanstalk://127.0.0.1";
  const backends = { plain: url, set: { url, connectTimeout: 3 }, redis: "redis://127.0.0.1" };
  const variables = { BEANSTALK_CONNECT_TIMEOUT: "0.5", BEANSTALK_READ_BUFFER_SIZE: "4096" };
  expect(configure({ backends }, variables).backends.map(({ options }) => options)).toMatchObject([
    { connectTimeoutMs: 500, readBufferBytes: 4096 },
    { connectTimeoutMs: 3000, readBufferBytes: 4096 },
    { connectTimeoutMs: 10_000, readBufferBytes: undefined },
  ]);
  for (const name of ["BEANSTALK_READ_BUFFER_SIZE", "BEANSTALK_DEFAULT_JOB_TTR"]) {
    expect(() => configure({ backends }, { [name]: "0" })).toThrow(name);
  }
});

test("with retry, a put, a reserve, a look and an acknowledgement ride out an outage", async () => {
  let failures = 0;
  const retry = (attempt) => {
    if (attempt === 1) failures++;
    return 0.02;
  };
  const { proxy, api, queue, readiness } = await setUp({ backend: { retry }, limits });
  await queue.put("held");
  await api.queue("other").put("ready");
  const [job] = await queue.reserve();
  proxy.stall();
  proxy.cut();
  await readiness(503);
  const requests = Promise.all([queue.put("new"), api.queue("other").reserve(), queue.counts(), queue.ack(job)]);
  await expect.poll(() => failures).toBe(4);
  proxy.resume();
  expect((await requests)[1]).toMatchObject([{ body: "ready" }]);
  expect(await queue.reserve({ max: 9 })).toMatchObject([{ body: "new" }]);
});

test("retry never repeats a put that may have arrived", async () => {
  const { proxy, queue } = await setUp({ backend: { retry: { tries: 100, delay: 0.2 } } });
  await queue.put("first");
  const { bytesSent } = proxy;
  proxy.stall("replies");
  const putting = queue.put("once");
  await expect.poll(() => proxy.bytesSent).toBeGreaterThan(bytesSent);
  proxy.cut();
  proxy.resume();
  await expect(putting).rejects.toThrow(/504.*outcome_unknown/);
  await expect.poll(queue.counts).toMatchObject({ ready: 2, stats: { "total-jobs": 2 } });
});

test("a frozen server fails the gateway's readiness, and a wait outlasts it", async () => {
  const { server, api, queue, readiness } = await setUp({ backend: { timeout: 1 }, limits });
  const waiting = queue.reserve({ wait: 50 });
  await expect.poll(queue.counts).toMatchObject({ stats: { "current-waiting": 1 } });
  server.child.kill("SIGSTOP");
  expect((await api.get(queue.path)).json.code).toBe("backend_unavailable");
  await readiness(503);
  await expect(queue.put("refused")).rejects.toThrow(/503/);
  server.child.kill("SIGCONT");
  await readiness(200);
  await queue.put("job");
  expect(await waiting).toMatchObject([{ body: "job" }]);
});

test("on SIGTERM polls end empty, and the gateway stays until its jobs are settled", async () => {
  const { gateway, api, queue, readiness } = await setUp({ start: spawnGateway, limits: { drain: 300 } });
  await queue.putBatch(["done", "released", "untouched"]);
  const [done, released] = await queue.reserve({ max: 2 });
  const waiting = api.queue("empty").reserve({ wait: 300 });
  await expect.poll(api.queue("empty").counts).toMatchObject({ waiting: 1 });

  const stopped = gateway.stop("SIGTERM");
  expect(await waiting).toEqual([]);
  await readiness(503);
  expect(await queue.reserve()).toEqual([]);
  await queue.touch(done);
  await queue.ack(done);
  expect(await queue.counts()).toMatchObject({ ready: 1, reserved: 1 });
  await queue.release(released);
  await stopped;
  expect(gateway.child.exitCode).toBe(0);
});

test("a job that outlasts the grace period is ready again, and can be acknowledged in the same run only", async () => {
  const { server, gateway, queue, readiness } = await setUp({ start: spawnGateway, limits: { drain: 0.2 } });
  await queue.putBatch(["same run", "reserved since", "next run"]);
  const [sameRun, reservedSince, nextRun] = await queue.reserve({ max: 3 });
  await gateway.stop("SIGTERM");
  expect(gateway.child.exitCode).toBe(0);
  await gateway.start();
  await expect.poll(queue.counts).toMatchObject({ ready: 3 });

  await queue.ack(sameRun);
  expect(await queue.reserve()).toMatchObject([{ id: reservedSince.id }]);
  await expect(queue.ack(reservedSince)).rejects.toThrow(/stale_receipt/);

  await server.stop();
  await readiness(503);
  await server.start();
  await readiness(200);
  await expect(queue.ack(nextRun)).rejects.toThrow(/stale_receipt/);
  expect(await queue.counts()).toMatchObject({ ready: 2 });
});

test("the docs show every command that the server counts, and those that it doesn't", async () => {
  const { api } = await setUp();
  const { stats } = (await api.get("/v1/backends")).json.backends[0];
  const counted = Object.keys(stats).flatMap((name) => /^cmd-(.+)/.exec(name)?.[1] ?? []);
  const page = readFileSync(new URL("../../docs/beanstalkd.md", import.meta.url), "utf8");
  const firstColumn = page.match(/^\|[^|]+/gm).join();
  expect(counted.length).toBeGreaterThan(20);
  for (const command of [...counted, "reserve-job", "kick-job", "quit"]) {
    expect(firstColumn).toMatch(new RegExp(`\`${command}[ \`]`));
  }
});
