import { expect, onTestFinished, test, vi } from "vitest";
import { during } from "../support/during.ts";
import { startProxy } from "../support/proxy.ts";
import { redisCall, startRedis, until } from "../support/servers.ts";
import { bodiesOf, openOnRedis, openQueue, problem, watching } from "./subject.ts";

async function openThroughProxy(options) {
  const server = await during(startRedis());
  const proxy = await during(startProxy(server.port));
  const direct = await openQueue(server.url);
  return { server, proxy, direct, ...(await openQueue(`redis://127.0.0.1:${proxy.port}`, options)) };
}

test("a server that is down at the start is used once it is up, and nothing was queued for it", async () => {
  const server = await during(startRedis());
  await server.stop();
  const { put, take, health, backend } = await openQueue(server.url);
  expect(health.up).toBe(false);
  await expect(put("early")).rejects.toMatchObject(problem("backend_unavailable", "ECONNREFUSED"));
  await expect(backend.status()).rejects.toMatchObject(problem("backend_unavailable"));

  await server.start();
  await until(() => health.up);
  await put("late");
  expect(bodiesOf(await take(10))).toEqual(["late"]);
});

test("a put whose answer was lost is outcome_unknown, and is not sent again", async () => {
  const { proxy, put, direct, health, queue } = await openThroughProxy();
  await put("first");
  proxy.stall("replies");
  const lost = put("second").catch((error) => error);
  await until(async () => (await direct.queue.counts()).ready === 2);
  proxy.cut();
  proxy.resume();
  expect(await lost).toMatchObject(problem("outcome_unknown"));

  await until(() => health.up);
  expect(await queue.counts()).toMatchObject({ ready: 2 });
});

test("a frozen server is noticed at the first deadline, and used again when it thaws", async () => {
  const { server, put, health, queue } = await openOnRedis({ options: { timeoutMs: 1000 } });
  server.child.kill("SIGSTOP");
  await expect(queue.counts()).rejects.toMatchObject(problem("outcome_unknown", "no answer within 1 s"));
  expect(health.up).toBe(false);
  await expect(put()).rejects.toMatchObject(problem("backend_unavailable"));

  server.child.kill("SIGCONT");
  await until(() => put());
});

test("a reserve that a frozen server runs after its deadline takes no job", async () => {
  const { server, put, take, queue } = await openOnRedis({ options: { timeoutMs: 1000 } });
  await put();
  server.child.kill("SIGSTOP");
  await expect(take()).rejects.toMatchObject(problem("outcome_unknown"));
  server.child.kill("SIGCONT");
  expect(await until(() => queue.counts())).toMatchObject({ ready: 1, reserved: 0 });
});

test.each([
  ["its connection is cut", {}, {}],
  ["another gateway has meanwhile timed them out", { maxAttempts: 1 }, { ttrMs: 1 }],
])("the jobs of a reserve whose answer was lost are given back when %s", async (_, options, terms) => {
  const { proxy, direct, take } = await openThroughProxy();
  for (const body of ["held", "a", "b"]) await direct.put(body, options);
  await take();
  proxy.stall("replies");
  const lost = take(10, terms).catch((error) => error);
  await until(async () => (await direct.queue.counts())[terms.ttrMs ? "buried" : "reserved"] >= 2);
  proxy.cut();
  proxy.resume();
  expect(await lost).toMatchObject(problem("outcome_unknown"));

  await until(async () => (await direct.queue.counts()).ready === 2);
  expect(await direct.queue.counts()).toMatchObject({ reserved: 1, buried: 0 });
  const again = await direct.take(10);
  expect(bodiesOf(again)).toEqual(["a", "b"]);
  for (const job of again) expect([job.attempts, job.failures ?? []]).toEqual([1, []]);
});

test("jobs are given back again if the server that took them back loses that", async () => {
  const { server, proxy, direct, put, take } = await openThroughProxy({ timeoutMs: 300 });
  await put();
  proxy.stall("replies");
  await expect(take()).rejects.toMatchObject(problem("outcome_unknown"));
  await redisCall(server.port, "SAVE");
  const lastChance = Date.now() + 400;
  await until(() => Date.now() > lastChance);
  proxy.cut();
  proxy.resume();
  await until(async () => (await direct.queue.counts()).ready === 1);
  await server.stop();
  await server.start();
  expect(await until(async () => (await direct.take())[0])).toMatchObject({ attempts: 1 });
});

test("an unreserve that finds Redis down is made once it is back", async () => {
  const { proxy, direct, put, take, settle, health } = await openThroughProxy();
  await put();
  const taken = await take();
  proxy.stall();
  proxy.cut();
  await until(() => !health.up);
  await expect(settle(taken, "unreserve")).rejects.toMatchObject(problem("backend_unavailable"));
  proxy.resume();
  expect(await until(async () => (await direct.take())[0])).toMatchObject({ attempts: 1 });
});

test("a gateway that stalls past its deadline doesn't take Redis for down", async () => {
  const { put, take, health } = await openOnRedis({ options: { timeoutMs: 300 } });
  await put("job");
  const taking = take();
  await Promise.resolve();
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 700);
  expect(bodiesOf(await taking)).toEqual(["job"]);
  expect(health.up).toBe(true);
});

test("Redis's timeout for idle clients closes none of the gateway's connections", async () => {
  const { server, queue } = await openOnRedis({ settings: ["--timeout", "1"] });
  await new Promise((resolve) => {
    const stop = queue.watch(() => resolve(stop()));
  });
  const ages = async () => [...(await redisCall(server.port, "CLIENT", "LIST")).matchAll(/name=jobgate\S* age=(\d+)/g)];
  await until(
    async () => (await ages()).filter(([, age]) => Number(age) >= 4).length === 2,
    "two old connections",
    10_000,
  );
});

test("a reserve is served even if the server's clock has jumped past its deadline", async () => {
  const { put, take } = await openOnRedis();
  await put("job");
  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now() - 3_600_000);
  onTestFinished(() => clock.mockRestore());
  expect(bodiesOf(await take())).toEqual(["job"]);
});

test("a watcher is woken for a put that it missed while disconnected, and for later ones", async () => {
  const { proxy, direct, queue, take } = await openThroughProxy();
  const wakes = await watching(queue);
  await wakes.after(async () => {
    proxy.stall("replies");
    await direct.put("missed");
    proxy.cut();
    proxy.resume();
  });
  expect(bodiesOf(await take())).toEqual(["missed"]);
  await wakes.after(() => direct.put());
});

test("a watcher whose own connection alone was closed is woken again", async () => {
  const { server, queue, put } = await openOnRedis();
  const wakes = await watching(queue);
  await wakes.after(() => redisCall(server.port, "CLIENT", "KILL", "TYPE", "pubsub"));
  await wakes.after(put);
});

test("jobs and receipts outlive a restart of a server that keeps a log", async () => {
  const { server, backend, put, take, settle, queue } = await openOnRedis({
    settings: ["--appendonly", "yes", "--appendfsync", "always"],
  });
  expect(await backend.status()).toMatchObject({ durable: true, warning: undefined, stats: { aof_enabled: 1 } });
  const large = "x".repeat(100_000);
  await put("held");
  await put(large);
  const held = await take();

  const wakes = await watching(queue);
  await wakes.after(() => server.stop().then(server.start));
  expect(await settle(held)).toEqual([undefined]);
  expect(bodiesOf(await take(10))).toEqual([large]);
});

test("scripts are sent again to a server that has forgotten them", async () => {
  const { server, put, queue } = await openOnRedis();
  await put();
  await redisCall(server.port, "SCRIPT", "FLUSH");
  await put("x".repeat(100_000));
  expect(await queue.counts()).toMatchObject({ ready: 2 });
});

test("a primary that became a replica is unavailable until it is promoted", async () => {
  const { server, put, health } = await openOnRedis();
  const other = await during(startRedis());
  await redisCall(server.port, "REPLICAOF", "127.0.0.1", other.port);
  await expect(put()).rejects.toMatchObject(problem("backend_unavailable", "READONLY"));
  expect(health.up).toBe(false);

  await redisCall(server.port, "REPLICAOF", "NO", "ONE");
  await until(() => put());
});

test("any number of watches and follows share one idle connection, and end with their last listener", async () => {
  const { server, proxy, backend, queue, put } = await openThroughProxy();
  const id = await put("job", { keepMs: 60_000 });
  let calls = 0;
  const stops = Array.from({ length: 200 }, (_, index) =>
    backend.queue(`q${index}`, {}, () => {}).watch(() => calls++),
  );
  stops.push(queue.follow(id, () => calls++));
  await until(() => calls === 201);
  expect(proxy.connections).toBe(2);

  const channels = async () => (await redisCall(server.port, "PUBSUB", "CHANNELS", "*{*")).length;
  expect(await channels()).toBe(201);
  for (const stop of stops) stop();
  await until(async () => (await channels()) === 0);
  expect(await redisCall(server.port, "INFO", "commandstats")).toContain("cmdstat_evalsha:calls=1,");
});

test("a proxy that accepts connections while its server is down doesn't end the reconnecting", async () => {
  const { server, proxy, put, health } = await openThroughProxy();
  await server.stop();
  await until(() => !health.up);
  const before = proxy.accepted;
  await until(() => proxy.accepted > before + 2, "several attempts to connect");
  await server.start();
  await until(() => health.up);
  await put("back");
});
