import { describe, expect, test } from "vitest";
import { startProxy } from "../support/proxy.ts";
import { stoppableBackends } from "./backends.ts";
import { drain, eventually, expectCounts, expectProblem, FOREVER, reserveOne } from "./checks.ts";
import { gatewayOn, ownedBy } from "./deployment.ts";

const untilUp = (api, up) =>
  eventually(async () => expect((await api.get("/v1/backends")).json.backends).toMatchObject([{ up }]));

describe.concurrent.for(stoppableBackends)("$title", (backend) => {
  /** The deadlines are longer than a test may run, so an answer that waited for one would fail it. */
  const patient = (url) => ({ url, timeout: FOREVER, connectTimeout: FOREVER });

  async function startProxied(own, timeout) {
    const server = await own(backend.start());
    const proxy = await own(startProxy(server.port));
    const url = server.url.replace(server.port, proxy.port);
    return { server, proxy, ...(await gatewayOn(own, { url, timeout })) };
  }

  test("while it is down, requests get 503 at once, and service resumes by itself", async (context) => {
    const own = ownedBy(context);
    const server = await own(backend.start());
    const { api } = await gatewayOn(own, patient(server.url));
    const queue = api.queue("q");
    await queue.put("before");
    expect(await drain(queue)).toEqual(["before"]);

    await server.stop();
    await untilUp(api, false);
    expectProblem(await api.post(`${queue.path}/jobs`, { body: "refused" }), "backend_unavailable", "main");
    expectProblem(await api.post(`${queue.path}/reservations`), "backend_unavailable");
    expectProblem(await api.get(queue.path), "backend_unavailable");
    expect((await api.get("/v1/queues")).json).toMatchObject({ queues: [], unavailable: ["main"] });
    expect((await api.get("/healthz")).status).toBe(200);
    expect((await api.get("/readyz")).status).toBe(503);

    await server.start();
    await untilUp(api, true);
    expect((await api.get("/readyz")).status).toBe(200);
    await queue.put("after");
    expect(await drain(queue)).toEqual(["after"]);
  });

  test("a gateway starts without it, and a wait ends in 503 only if it stays down", async (context) => {
    const own = ownedBy(context);
    const server = await own(backend.start());
    await server.stop();
    const { api } = await gatewayOn(own, patient(server.url));
    const queue = api.queue("q");
    const lasting = queue.reserve({ wait: FOREVER });

    const since = Date.now();
    expectProblem(await api.post(`${queue.path}/reservations?wait=0.5`), "backend_unavailable");
    expect(Date.now() - since).toBeGreaterThanOrEqual(490);

    await server.start();
    await untilUp(api, true);
    await queue.put("x");
    expect(await lasting).toMatchObject([{ body: "x" }]);
    expect(await queue.reserve({ wait: 0.1 })).toEqual([]);
  });

  test("a put whose answer is lost gets 504, and is never repeated", async (context) => {
    const { api, proxy } = await startProxied(ownedBy(context), 2);
    const queue = api.queue("q");
    await queue.put("first");
    proxy.stall("replies");
    const [single, batch] = await Promise.all([
      api.post(`${queue.path}/jobs`, { body: "single" }),
      api.post("/v1/queues/other/batches", { json: { jobs: [{ body: "a" }, { body: "b" }] } }),
    ]);
    proxy.resume();
    expectProblem(single, "outcome_unknown");
    expectProblem(batch, "outcome_unknown");
    if (backend.kind !== "redis") expect(batch.json.ids).toEqual([null, null]);
    await eventually(() => expectCounts(queue, { ready: 2 }));
    expect(await drain(queue)).toEqual(["first", "single"]);
  });

  test("a job taken for a client that has gone is ready again, in its old place", async (context) => {
    const own = ownedBy(context);
    const { api, proxy, server } = await startProxied(own, FOREVER);
    const direct = (await gatewayOn(own, server.url)).api.queue("q");
    const queue = api.queue("q");
    // A whole cycle first, so that the gateway needs no new connection once the replies are held back.
    await queue.putBatch(["warm", "first", "second"]);
    await queue.ack(await reserveOne(queue));

    proxy.stall("replies");
    const leaving = new AbortController();
    const abandoned = queue.reserve({}, { signal: leaving.signal });
    await eventually(() => expectCounts(direct, { ready: 1, reserved: 1 }));
    leaving.abort();
    await expect(abandoned).rejects.toThrow(/abort/);
    // By the time that it has answered later requests, the gateway has seen the connection close.
    for (const path of ["/healthz", "/healthz"]) await api.get(path);
    proxy.resume();

    await eventually(() => expectCounts(direct, { ready: 2 }));
    const job = await reserveOne(queue);
    expect(job.body).toBe("first");
    if (backend.kind === "redis") expect(job.attempts).toBe(1);
  });
});
