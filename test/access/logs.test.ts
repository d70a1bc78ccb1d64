import { expect, test } from "vitest";
import { connectApi } from "../support/api.ts";
import { during } from "../support/during.ts";
import { spawnGateway } from "../support/gateway.ts";
import { redisCall, startRedis, until } from "../support/servers.ts";
import { dial, head, root, secretOf, serveLogged, verdict } from "./setup.ts";

test("at the most verbose level, no token, receipt, password or body is logged, even when things fail", async () => {
  const redis = await during(startRedis());
  await redisCall(redis.port, "ACL", "SETUSER", "gate", "on", `>${secretOf("redis")}`, "~*", "&*", "+@all");
  const urlWith = (password) => `redis://gate:${password}@127.0.0.1:${redis.port}`;
  const gateway = await during(
    spawnGateway({
      logLevel: "trace",
      tokens: [root],
      backends: { main: urlWith(secretOf("redis")), locked: urlWith(secretOf("old-redis")) },
      queues: [{ match: "locked", backend: "locked" }],
    }),
  );
  const anyone = await during(connectApi(gateway.url));
  const admin = await during(connectApi(gateway.url, { headers: { authorization: `Bearer ${root.token}` } }));
  const queue = admin.queue("q");
  const body = secretOf("a-body");

  const { token: minted } = (await admin.post("/v1/tokens", { json: { allow: ["put"], queues: ["q"] } })).json;
  const put = await anyone.post(`${queue.path}/jobs`, { query: { access_token: minted, keep: 60 }, body });
  const stream = await admin.stream(`${put.headers.location}/events`);
  const [job] = await queue.reserve();
  await queue.touch(job, { progress: 0.5 });
  await queue.complete(job, secretOf("a-result"));
  await stream.ended;

  const mistakes = [
    anyone.get("/v1/queues", { headers: { authorization: `Bearer ${secretOf("nobody")}` } }),
    anyone.get(`/v1/queues?access_token=${root.token}`),
    anyone.get(`/v1/queues/q&access_token=${minted}`),
    anyone.get(`/nothing/${root.token}?receipt=${job.receipt}`),
    anyone.get(`/v1/queues/%ff?access_token=${minted}`),
    admin.delete(job.url.replace("?", "&")),
    admin.post(`${queue.path}/batches`, { body, headers: { "content-type": "application/json" } }),
    admin.post("/v1/queues/locked/jobs", { body }),
  ];
  for (const { status } of await Promise.all(mistakes)) expect(status).toBeGreaterThanOrEqual(400);
  await (await dial(gateway.port, head(`GET /v1/queues?access_token=${minted} x`))).closed;

  // An error from Redis carries the command that it answers, with its arguments.
  await queue.put(body);
  const [held] = await queue.reserve();
  for (const key of await redisCall(redis.port, "KEYS", "*")) await redisCall(redis.port, "SET", key, "not a queue");
  expect(await verdict(admin.post(`${queue.path}/jobs`, { body }))).toMatch(/^5/);
  expect(await verdict(admin.delete(held.url))).toMatch(/^5/);
  await redis.stop();
  await until(async () => (await anyone.get("/readyz")).status === 503, "the gateway to notice");
  await gateway.stop("SIGTERM");

  expect(gateway.output).toContain('"route":"/v1/queues/:queue/jobs/:id/complete"');
  expect(gateway.output).toContain("WRONGPASS");
  for (const secret of ["the-secret-of", minted.split(".")[2], job.receipt, held.receipt]) {
    const asBuffer = [...Buffer.from(secret)].join();
    expect(gateway.output.split("\n").filter((line) => line.includes(secret) || line.includes(asBuffer))).toEqual([]);
  }
});

test("at debug, a request's line names its route, queue, status and caller", async () => {
  const { as, mint, lines } = await serveLogged({ tokens: [root] });
  const { headers } = await as(await mint({ allow: ["put"], queues: ["q"] })).post("/v1/queues/q/jobs");
  await expect
    .poll(() => lines.find(({ requestId }) => requestId === headers["x-request-id"]))
    .toMatchObject({ method: "POST", route: "/v1/queues/:queue/jobs", queue: "q", status: 201, caller: "root" });
});
