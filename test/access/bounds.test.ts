import { once } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { during } from "../support/during.ts";
import { startProxy } from "../support/proxy.ts";
import { redisCall, startRedis, until } from "../support/servers.ts";
import { dial, head, root, serve, verdict } from "./setup.ts";

const PUT = "POST /v1/queues/q/jobs";
const LARGE = 100_000;

const overloaded = (setting) => ({
  json: { status: 503, code: "overloaded", detail: expect.stringContaining(setting) },
  headers: { "retry-after": "1" },
});

test("a client that is silent, or slow with its headers or its body, gets 408 and stores nothing", async () => {
  const { port, anyone } = await serve({ limits: { requestTimeout: 0.3 } });
  const starts = ["", `${PUT} HTTP/1.1\r\nHost: localhost\r\nSlow: `, head(PUT, "Content-Length: 10000")];
  const lines = await Promise.all(starts.map((start) => dial(port, start)));
  const drip = setInterval(() => lines.slice(1).map(({ socket }) => socket.write("x")), 70);
  onTestFinished(() => clearInterval(drip));
  for (const { closed } of lines) expect(await closed).toMatch(/^HTTP\/1.1 408 .*"request_timeout".*requestTimeout/s);
  expect(await anyone.queue("q").counts()).toMatchObject({ ready: 0 });
});

test("a long poll, a wait for a result and a stream all outlast limits.requestTimeout", async () => {
  const { port, anyone } = await serve({ limits: { requestTimeout: 1 } });
  const [queue, other] = [anyone.queue("q"), anyone.queue("other")];
  const path = queue.jobPath(await queue.put("x", { keep: 60 }));
  const stream = await anyone.stream(`${path}/events`);
  const [polling, waiting] = [other.reserve({ wait: 50 }), anyone.get(`${path}/result?wait=50`)];
  await until(async () => (await other.counts()).waiting === 1, "the poll");
  await (await dial(port)).closed;

  await other.put("late");
  await queue.complete((await queue.reserve())[0], "done");
  expect(await polling).toMatchObject([{ body: "late" }]);
  expect((await waiting).text).toBe("done");
  expect((await stream.ended).at(-1).event).toBe("end");
});

test("a connection that falls silent after its requests is closed", async () => {
  const { port, app } = await serve();
  app.server.timeout = 200;
  const { closed } = await dial(port, head("GET /healthz").repeat(2));
  expect((await closed).match(/HTTP\/1.1 200/g)).toHaveLength(2);
});

test("headers over their limit, and what is not HTTP, get their errors", async () => {
  const { port } = await serve();
  const answerTo = async (text) => (await dial(port, text)).closed;
  expect(await answerTo(head("GET /healthz", `Long: ${"x".repeat(LARGE)}`))).toMatch(/^HTTP\/1.1 413 .*"too_large"/s);
  expect(await answerTo("put 0 0 60 5\r\nhello\r\n")).toMatch(/^HTTP\/1.1 400 .*"invalid_request"/s);
});

test("a caller with no token is answered before its body is read, on any path", async () => {
  const { port, admin } = await serve({ tokens: [root], limits: { bufferedBytes: LARGE } });
  for (const [request, status] of [
    [PUT, 401],
    ["POST /nothing", 404],
  ]) {
    const line = await dial(port, head(request, `Content-Length: ${LARGE}`));
    await expect.poll(() => line.heard).toContain(`HTTP/1.1 ${status}`);
  }
  await admin.queue("q").put("x".repeat(LARGE));
});

test("large bodies beyond limits.bufferedBytes are refused until one ends, and small ones pass", async () => {
  const { port, anyone } = await serve({ limits: { bufferedBytes: LARGE } });
  const putLarge = () => anyone.post("/v1/queues/q/jobs", { body: "x".repeat(LARGE) });
  const { socket } = await dial(port, head(PUT, `Content-Length: ${LARGE}`, "Expect: 100-continue"));
  await once(socket, "data");
  expect(await putLarge()).toMatchObject(overloaded("limits.bufferedBytes"));
  await anyone.queue("q").put("small");
  socket.destroy();
  await expect.poll(() => verdict(putLarge())).toBe("201");
});

test("a chunked body counts for what has arrived of it", async () => {
  const { port, anyone } = await serve({ limits: { bufferedBytes: LARGE } });
  const chunk = (bytes) => `${bytes.toString(16)}\r\n${"x".repeat(bytes)}\r\n`;
  const send = (...sizes) => dial(port, head(PUT, "Transfer-Encoding: chunked") + sizes.map(chunk).join(""));
  const statusOf = async (line) => (await until(() => line.heard, "an answer")).split(" ")[1];
  const unfinished = await Promise.all([send(1), send(1), send(1)]);
  expect(await statusOf(await send(LARGE, 0))).toBe("201");

  unfinished[0].socket.write(chunk(LARGE));
  await expect.poll(async () => statusOf(await send(LARGE, 0))).toBe("503");
  expect(await statusOf(await send(10, 0))).toBe("201");
  unfinished[0].socket.write(chunk(0));
  expect(await statusOf(unfinished[0])).toBe("201");
  await anyone.queue("q").put("x".repeat(LARGE));
});

test("a long poll beyond limits.waiters is refused until one leaves, and a ready job is still served", async () => {
  const { port, anyone } = await serve({ limits: { waiters: 2 } });
  const poll = () => dial(port, head("POST /v1/queues/idle/reservations?wait=50"));
  const polling = (name) => anyone.post(`/v1/queues/${name}/reservations?wait=0.01`);
  const [first] = [await poll(), await poll()];
  await until(async () => (await anyone.queue("idle").counts()).waiting === 2, "the polls");
  expect(await polling("q")).toMatchObject(overloaded("limits.waiters"));
  await anyone.queue("q").put("x");
  expect((await polling("q")).json.jobs).toHaveLength(1);
  first.socket.destroy();
  await expect.poll(() => verdict(polling("q"))).toBe("200");
});

test("a stream or a wait beyond limits.streams is refused until one leaves", async () => {
  const { port, anyone } = await serve({ limits: { streams: 1 } });
  const path = anyone.queue("q").jobPath(await anyone.queue("q").put("x", { keep: 60 }));
  const { socket } = await dial(port, head(`GET ${path}/events`));
  await once(socket, "data");
  expect(await anyone.get(`${path}/events`)).toMatchObject(overloaded("limits.streams"));
  expect(await anyone.get(`${path}/result?wait=50`)).toMatchObject(overloaded("limits.streams"));
  expect(await verdict(anyone.get(`${path}/result`))).toBe("202");
  socket.destroy();
  await expect.poll(() => verdict(anyone.get(`${path}/result?wait=0.01`))).toBe("202");
});

test("requests that were pipelined behind a long poll give back what they held when their client leaves", async () => {
  const { port, anyone } = await serve({ limits: { streams: 1, bufferedBytes: LARGE } });
  const queue = anyone.queue("q");
  const path = queue.jobPath(await queue.put("x", { keep: 60 }));
  const poll = head("POST /v1/queues/idle/reservations?wait=300");
  const put = head(PUT, `Content-Length: ${LARGE}`) + "x".repeat(LARGE);
  const { socket } = await dial(port, poll + put + poll + head(`GET ${path}/events`));
  await until(async () => (await queue.counts()).ready === 2, "the put");
  socket.destroy();
  const room = async () => ({
    waiting: (await anyone.queue("idle").counts()).waiting,
    wait: await verdict(anyone.get(`${path}/result?wait=0.01`)),
    put: await verdict(anyone.post(`${queue.path}/jobs`, { body: "x".repeat(LARGE) })),
  });
  await expect.poll(room).toEqual({ waiting: 0, wait: "202", put: "201" });
});

test("a reserve that is pipelined behind a long poll takes no job meanwhile, nor after its client has left", async () => {
  const { port, anyone } = await serve();
  const queue = anyone.queue("q");
  await queue.put("x");
  const requests = ["idle/reservations?wait=300", "q/reservations"].map((path) => head(`POST /v1/queues/${path}`));
  const { socket } = await dial(port, requests.join(""));
  await until(async () => (await anyone.queue("idle").counts()).waiting === 1, "the poll");
  expect(await queue.counts()).toMatchObject({ ready: 1 });
  socket.destroy();
  await until(async () => (await anyone.queue("idle").counts()).waiting === 0, "the poll to end");
  expect(await queue.reserve({ wait: 20 })).toMatchObject([{ body: "x", attempts: 1 }]);
});

test("a key that is not percent-encoded is refused, not stored as another", async () => {
  const { port, anyone } = await serve();
  const line = await dial(port, head(`${PUT}?key=müller`));
  await expect.poll(() => line.heard).toMatch(/^HTTP\/1.1 400 .*Percent-encode/s);
  expect(await anyone.queue("q").counts()).toMatchObject({ ready: 0 });
});

test("a stream that is not read is cut off, and gives up its place", async () => {
  const { port, anyone } = await serve({ limits: { streams: 1 } });
  const queue = anyone.queue("q");
  const path = queue.jobPath(await queue.put("x", { keep: 60 }));
  // Each event then has 24 kB of escapes, so that a few hundred fill the system's buffers.
  await queue.release((await queue.reserve())[0], { reason: "\x01".repeat(4096) });
  const [job] = await queue.reserve();
  const { socket } = await dial(port, head(`GET ${path}/events`));
  await once(socket, "data");
  socket.pause();

  let touches = 0;
  while (touches < 2000 && (await anyone.get(`${path}/result?wait=0.001`)).status === 503) {
    for (let step = 0; step < 20; step++) await queue.touch(job, { progress: ++touches / 2000 });
  }
  expect(touches).toBeGreaterThan(0);
  expect(touches).toBeLessThan(2000);
});

test("300 streams need no more Redis connections than one, and each hears of its job's end", async () => {
  const redis = await during(startRedis());
  const { anyone } = await serve({ backends: { main: redis.url } });
  const queue = anyone.queue("q");
  const connections = async () => (await redisCall(redis.port, "CLIENT", "LIST")).trim().split("\n").length;
  const channels = async () => (await redisCall(redis.port, "PUBSUB", "CHANNELS")).length;
  // A gateway always listens for changes of policies.
  const standing = await until(channels, "the gateway's own subscription");
  const subscribed = (count) => until(async () => (await channels()) === standing + count, "the subscriptions");
  const follow = (id) => anyone.stream(`${queue.jobPath(id)}/events`);
  const [first, ...rest] = await queue.putBatch(Array(300).fill("x"), { keep: 60 });

  const streams = [await follow(first)];
  await subscribed(1);
  const forOne = await connections();
  streams.push(...(await Promise.all(rest.map(follow))));
  await subscribed(300);
  await expect.poll(connections).toBeLessThanOrEqual(forOne);

  await queue.ackAll(await queue.reserve({ max: 300 }));
  for (const { ended } of streams) expect((await ended).at(-1).data).toEqual({ outcome: "completed" });
  await subscribed(0);
});

test("the tokens of one key follow at most 100 jobs, and leave room for other keys", async () => {
  const { as, mint, port } = await serve({ tokens: [root] });
  const pinned = (key) => mint({ allow: ["put", "read"], queues: ["q"], key });
  const [greedy, modest] = [await pinned("greedy"), await pinned("modest")];
  const pathFor = async (secret) => as(secret).queue("q").put("x", { keep: 60 }).then(as().queue("q").jobPath);
  const path = await pathFor(greedy);
  const follow = () => dial(port, head(`GET ${path}/events`, `Authorization: Bearer ${greedy}`));
  const streams = await Promise.all(Array.from({ length: 100 }, follow));
  await until(() => streams.every(({ heard }) => heard.includes("event: state")), "the streams");

  const waiting = (secret, job) => verdict(as(secret).get(`${job}/result?wait=0.01`));
  expect(await waiting(greedy, path)).toBe("429 rate_limited");
  expect(await waiting(modest, await pathFor(modest))).toBe("202");
  streams[0].socket.destroy();
  await expect.poll(() => waiting(greedy, path)).toBe("202");
});

test("puts that wait for a busy backend are bounded, keep their order, and let a reserve pass", async () => {
  const redis = await during(startRedis());
  const proxy = await during(startProxy(redis.port));
  const main = { url: `redis://127.0.0.1:${proxy.port}`, timeout: 50 };
  const { anyone, app } = await serve({ backends: { main }, limits: { pendingJobs: 4000 } });
  const queue = anyone.queue("q");
  const direct = (await serve({ backends: { main: redis.url } })).anyone.queue("q");
  await queue.ack(await queue.put("loads the scripts").then(async () => (await queue.reserve())[0]));
  let arrived = 0;
  app.server.on("request", (request) => request.once("end", () => arrived++));

  proxy.stall("replies");
  const puts = [];
  for (const body of ["1", "2", "3", "4"]) {
    puts.push(queue.putBatch(Array(1000).fill(body)));
    await until(() => arrived === puts.length, "the batch");
  }
  expect(await anyone.post(`${queue.path}/jobs`, { body: "x" })).toMatchObject(overloaded("limits.pendingJobs"));
  const reserving = queue.reserve();
  await expect.poll(() => direct.counts()).toMatchObject({ ready: 1999, reserved: 1 });
  proxy.resume();
  await Promise.all(puts);
  await queue.release((await reserving)[0]);
  for (const body of ["1", "2", "3", "4"]) {
    expect(new Set((await queue.reserve({ max: 1000 })).map((job) => job.body))).toEqual(new Set([body]));
  }
});
