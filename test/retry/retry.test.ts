import { describe, expect, test } from "vitest";
import { connectApi } from "../support/api.ts";
import { during } from "../support/during.ts";
import { startGateway } from "../support/gateway.ts";
import { startKestrel } from "../support/kestrel.ts";
import { startProxy } from "../support/proxy.ts";
import { startBeanstalkd, startRedis } from "../support/servers.ts";

async function gatewayOn(backend, limits = {}) {
  const gateway = await during(startGateway({ backends: { main: backend }, limits: { drain: 0, ...limits } }));
  const api = await during(connectApi(gateway.url));
  const queue = api.queue("q");
  return {
    gateway,
    api,
    queue,
    put: (body) => api.post(`${queue.path}/jobs`, { body }),
    becomes: (status) => expect.poll(async () => (await api.get("/readyz")).status).toBe(status),
  };
}

/** A strategy that keeps what it was asked in `calls`. */
function recorded(strategy) {
  const calls = [];
  const retry = (attempt, error) => {
    calls.push([attempt, error.code]);
    return strategy(attempt);
  };
  return { calls, retry };
}

const patiently = () => 0.02;

describe.for([
  { title: "Redis", start: () => startRedis() },
  { title: "beanstalkd", start: () => startBeanstalkd() },
  { title: "Kestrel", start: () => startKestrel() },
])("$title", ({ start }) => {
  /** A gateway that has seen its server go. */
  async function duringOutage(retry, limits?) {
    const server = await during(start());
    const gateway = await gatewayOn({ url: server.url, retry }, limits);
    await server.stop();
    await gateway.becomes(503);
    return { server, ...gateway };
  }

  test("a stop ends the retrying, and so does an answer that is no number", async () => {
    const answers = [null, 3600];
    const { calls, retry } = recorded(() => answers.shift());
    const { put, gateway } = await duringOutage(retry);
    expect((await put("x")).status).toBe(503);
    const waiting = put("x");
    await expect.poll(() => calls.length).toBe(2);
    await gateway.close();
    expect((await waiting).status).toBe(503);
  });

  /** A gateway behind a proxy, and `direct`, the same queue through a gateway with none. */
  async function behindProxy(retry) {
    const server = await during(start());
    const proxy = await during(startProxy(server.port));
    const gateway = await gatewayOn({ url: server.url.replace(/\d+$/, proxy.port), retry, timeout: 30 });
    // The first use of a queue may take more than one exchange.
    await gateway.queue.put("first");
    await gateway.queue.counts();
    return { proxy, direct: (await gatewayOn(server.url)).queue, ...gateway };
  }

  test("without retry, a put during an outage gets 503 and is not stored later", async () => {
    const { server, put, queue, becomes } = await duringOutage(undefined);
    expect((await put("job")).json.code).toBe("backend_unavailable");
    await server.start();
    await becomes(200);
    expect(await queue.counts()).toMatchObject({ ready: 0 });
  });

  test("a put waits `delay` before each of its `tries`, and then gets 503", async () => {
    const { put } = await duringOutage({ tries: 3, delay: 0.1 });
    const startedAt = performance.now();
    const { status, headers } = await put("job");
    expect(performance.now() - startedAt).toBeGreaterThan(3 * 95);
    expect([status, headers["retry-after"]]).toEqual([503, expect.any(String)]);
  });

  test("a put, a batch, a reserve and counts ride out an outage, and each job is stored once", async () => {
    const { server, api, queue } = await duringOutage({ tries: 100, delay: 0.2 });
    const other = api.queue("other");
    const answers = Promise.all([queue.put("a"), queue.putBatch(["b", "c"]), other.reserve(), other.counts()]);
    // Sent after the others, so by its answer they have met the outage.
    expect((await api.get("/readyz")).status).toBe(503);
    await server.start();
    expect((await answers).slice(2)).toMatchObject([[], { ready: 0 }]);
    expect((await queue.reserve({ max: 9 })).map((job) => job.body).sort()).toEqual(["a", "b", "c"]);
  });

  test("a strategy function hears each failure, and ends the tries by returning nothing", async () => {
    const { calls, retry } = recorded((attempt) => (attempt < 3 ? 0 : undefined));
    const { put } = await duringOutage(retry);
    expect((await put("job")).status).toBe(503);
    expect(calls).toEqual([1, 2, 3].map((attempt) => [attempt, "backend_unavailable"]));
  });

  test("a strategy function carries a put over an outage", async () => {
    const { calls, retry } = recorded(patiently);
    const { server, put, queue } = await duringOutage(retry);
    const answer = put("job");
    await expect.poll(() => calls.length).toBeGreaterThan(1);
    await server.start();
    expect((await answer).status).toBe(201);
    expect(await queue.counts()).toMatchObject({ ready: 1 });
  });

  test("jobs that stand alone in a batch ride out an outage, or each get its 503", async () => {
    const { calls, retry } = recorded(() => (calls.length === 1 ? undefined : patiently()));
    const { server, api, queue } = await duringOutage(retry);
    const json = { jobs: [{ body: "a" }, { body: 1 }, { body: "c" }] };
    const send = () => api.post(`${queue.path}/batches?atomic=false`, { json });
    const statusesOf = ({ json }) => json.results.map(({ status }) => status);
    expect(statusesOf(await send())).toEqual([503, 400, 503]);
    const answer = send();
    await expect.poll(() => calls.length).toBeGreaterThan(2);
    await server.start();
    expect(statusesOf(await answer)).toEqual([201, 400, 201]);
    expect(await queue.counts()).toMatchObject({ ready: 2 });
  });

  test("a put that may have arrived is never repeated", async () => {
    const { calls, retry } = recorded(patiently);
    const { proxy, put, direct, queue } = await behindProxy(retry);
    proxy.stall("replies");
    const answer = put("second");
    await expect.poll(direct.counts).toMatchObject({ ready: 2 });
    proxy.cut();
    proxy.resume();
    expect((await answer).json).toMatchObject({ status: 504, code: "outcome_unknown" });
    expect(calls).toEqual([]);
    // Through the same connection, so it follows anything that the gateway sent again.
    expect(await queue.counts()).toMatchObject({ ready: 2 });
  });

  test("a read whose answer was lost is repeated", async () => {
    const { calls, retry } = recorded(patiently);
    const { proxy, queue } = await behindProxy(retry);
    proxy.stall("replies");
    const before = proxy.bytesSent;
    const counts = queue.counts();
    await expect.poll(() => proxy.bytesSent).toBeGreaterThan(before);
    proxy.cut();
    await expect.poll(() => calls.length).toBeGreaterThan(0);
    proxy.resume();
    expect(await counts).toMatchObject({ ready: 1 });
  });

  test("a refusal by a live backend is not retried", async () => {
    const { calls, retry } = recorded(patiently);
    const { api, queue } = await gatewayOn({ url: (await during(start())).url, retry });
    await queue.put("job");
    const [job] = await queue.reserve();
    await queue.ack(job);
    expect((await api.delete(job.url)).status).toBe(404);
    expect(calls).toEqual([]);
  });
});
