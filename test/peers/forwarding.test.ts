import { once } from "node:events";
import { createServer } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { connectApi } from "../support/api.ts";
import { startGateway } from "../support/gateway.ts";
import { freePort, startBeanstalkd } from "../support/servers.ts";

const origin = (port) => `http://127.0.0.1:${port}`;

async function setUp({ timeout = 30, headers = {}, ...settings } = {}) {
  const server = await startBeanstalkd();
  onTestFinished(server.close);

  return async function start(id, peers = {}, port = 0) {
    const backends = { main: { url: server.url, timeout } };
    const gateway = await startGateway({
      port,
      backends,
      limits: { drain: 0.001 },
      gateway: { id, peers },
      ...settings,
    });
    const api = connectApi(gateway.url, { headers });
    onTestFinished(() => api.close().then(gateway.close));
    const queue = api.queue("work");
    async function hold(count = 1) {
      await queue.putBatch(Array(count).fill("job"));
      return queue.reserve({ max: count });
    }
    return { ...gateway, api, queue, hold };
  };
}

/** Stands where a peer should be, and notes what reaches it. */
async function startStandIn(answer) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    answer(response);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { requests, port: server.address().port, url: origin(server.address().port) };
}

const statusesOf = (results) => results.map(({ status, code }) => code ?? status);

test("every way of settling reaches the holder with the caller's token, and its refusals come back", async () => {
  const token = "a-token-of-at-least-24-characters";
  const start = await setUp({
    tokens: [{ name: "all", token, allow: ["admin"], queues: ["*"] }],
    headers: { authorization: `Bearer ${token}` },
  });
  const holder = await start("a");
  const { queue } = await start("b", { a: holder.url });
  const [deleted, completed, released, buried] = await holder.hold(4);

  await queue.touch(deleted, { ttr: 60 });
  await queue.ack(deleted);
  await queue.complete(completed, Buffer.from([0, 255]), { "content-type": "image/png" });
  await queue.release(released, { delay: 600, priority: 7 });
  await queue.bury(buried);
  expect(await queue.counts()).toMatchObject({ ready: 0, reserved: 0, delayed: 1, buried: 1 });
  expect(await queue.job(released.id)).toMatchObject({ priority: 7 });
  await expect(queue.ack(released)).rejects.toThrow(/409.*stale_receipt/);
  await expect(queue.ack(deleted)).rejects.toThrow(/404.*job_not_found/);
});

test("a batch is split among the holders, and its results keep their order", async () => {
  const start = await setUp();
  const [a, b] = [await start("a"), await start("b")];
  const broken = await startStandIn((response) => response.destroy());
  const c = await start("c", { a: a.url, b: b.url, broken: broken.url });
  const [[a1, a2], [b1], [c1, c2]] = [await a.hold(2), await b.hold(), await c.hold(2)];
  const lost = { ...c2, receipt: c2.receipt.replace(/^c/, "broken") };
  const results = await c.queue.ackAll([a1, c1, lost, { ...a2, receipt: a1.receipt }, b1, a2]);
  expect(statusesOf(results)).toEqual([204, 204, "outcome_unknown", "stale_receipt", 204, 204]);
  expect(await c.queue.counts()).toMatchObject({ reserved: 1 });
});

test("a receipt that names no configured peer goes nowhere", async () => {
  const start = await setUp();
  const peer = await startStandIn((response) => response.writeHead(204).end());
  const [job] = await (await start("stranger")).hold();
  const { queue } = await start("b", { a: peer.url, b: peer.url });
  for (const name of ["stranger", "b", "constructor", "__proto__"]) {
    const named = { ...job, receipt: job.receipt.replace(/^stranger/, name) };
    await expect(queue.ack(named)).rejects.toThrow(/409.*job_reserved/);
    expect(statusesOf(await queue.ackAll([named]))).toEqual(["job_reserved"]);
  }
  expect(peer.requests).toEqual([]);
});

test("a peer gets the path as it came, and no cookie passes either way", async () => {
  const start = await setUp({ headers: { cookie: "secret" } });
  const peer = await startStandIn((response) => response.writeHead(204, { "set-cookie": "theirs" }).end());
  const { api } = await start("b", { a: peer.url });
  const path = "/v1/queues/a%2Fb/jobs/1?receipt=a.1";
  const answer = await api.delete(path);
  expect([answer.status, answer.headers["set-cookie"]]).toEqual([204, undefined]);
  expect(peer.requests.map(({ method, url, headers }) => [method, url, headers.cookie])).toEqual([
    ["DELETE", path, undefined],
  ]);
});

test("two gateways that each take the other for the holder pass a request on once", async () => {
  const start = await setUp();
  const [job] = await (await start("a")).hold();
  const port = await freePort();
  const b = await start("b", { a: origin(port) });
  await start("c", { a: b.url }, port);
  await expect(b.queue.ack(job)).rejects.toThrow(/409.*job_reserved/);
  expect(statusesOf(await b.queue.ackAll([job]))).toEqual(["job_reserved"]);
});

test("when the holder has stopped, its jobs are ready and can still be acknowledged", async () => {
  const start = await setUp();
  const holder = await start("a", {}, await freePort());
  const { queue } = await start("b", { a: holder.url });
  const [single, batched, touched] = await holder.hold(3);
  await queue.touch(touched);
  await holder.close();
  await expect.poll(queue.counts).toMatchObject({ ready: 3 });
  await queue.ack(single);
  expect(statusesOf(await queue.ackAll([batched]))).toEqual([204]);
  await expect(queue.touch(touched)).rejects.toThrow(/stale_receipt/);
  expect(await queue.counts()).toMatchObject({ ready: 1 });
});

test.for([
  ["never answers", () => {}],
  ["drops the connection", (response) => response.destroy()],
  ["is a proxy's error page", (response) => response.writeHead(404, { "content-type": "text/html" }).end("<p>")],
  ["is some other site", (response) => response.writeHead(200, { "content-type": "text/html" }).end("<p>")],
  ["redirects", (response) => response.writeHead(307, { location: "/elsewhere" }).end()],
])("a peer that %s gives an unknown outcome, and is not asked again", async ([, answer]) => {
  const start = await setUp({ timeout: 1 });
  const peer = await startStandIn(answer);
  const { queue } = await start("b", { a: peer.url });
  const job = { id: "1", receipt: "a.1" };
  const [failure, results] = await Promise.all([queue.ack(job).catch(String), queue.ackAll([job])]);
  expect(failure).toMatch(/504.*Gateway \\"a\\"/);
  expect(statusesOf(results)).toEqual(["outcome_unknown"]);
  expect(peer.requests).toHaveLength(2);
});
