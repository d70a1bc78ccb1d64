import { expect, test } from "vitest";
import { owned } from "../serve/serve.ts";
import { connectApi } from "../support/api.ts";
import { startGateway } from "../support/gateway.ts";
import { startNginx } from "../support/nginx.ts";

const raw = { headers: { accept: "application/octet-stream" } };

async function behindNginx(path, edit) {
  const { port } = await owned(startNginx((await owned(startGateway())).port, path, edit));
  return owned(connectApi(`http://127.0.0.1:${port}`));
}

test("under a path, Location, url and Job-Url lead to the job", async () => {
  const api = await behindNginx("/tools/queues");
  const queue = "/tools/queues/v1/queues/a%2Fb";
  const { headers } = await api.post(`${queue}/jobs`, { body: "one" });
  expect((await api.get(headers.location)).json).toMatchObject({ queue: "a/b", body: "one" });
  await api.post(`${queue}/jobs`, { body: "two" });
  const [{ url }] = (await api.post(`${queue}/reservations`)).json.jobs;
  const rawUrl = (await api.post(`${queue}/reservations`, raw)).headers["job-url"];
  expect([(await api.delete(url)).status, (await api.delete(rawUrl)).status]).toEqual([204, 204]);
});

test("a prefix that is no plain path is not repeated", async () => {
  const api = await owned(connectApi((await owned(startGateway())).url));
  for (const prefix of ["//example.test", "https://example.test", "/a?b", "/a b", ""]) {
    const { headers } = await api.post("/v1/queues/q/jobs", { body: "x", headers: { "x-forwarded-prefix": prefix } });
    expect(headers.location).toMatch(/^\/v1\/queues\/q\/jobs\//);
  }
});

test("a raw reserve passes with the largest name, key, type and meta", async () => {
  const api = await behindNginx();
  const queue = api.queue("/".repeat(200));
  const many = Object.fromEntries(Array.from({ length: 1000 }, (_, index) => [`m${index}`, ""]));
  const job = { body: "x", key: "é".repeat(100), contentType: "t".repeat(255) };
  await queue.putBatch([{ a: "m".repeat(4095) }, many].map((meta) => ({ ...job, meta })));
  expect((await api.post(`${queue.path}/reservations`, raw)).headers["job-meta-a"]).toHaveLength(4095);
  const { headers } = await api.post(`${queue.path}/reservations`, raw);
  expect(JSON.parse(headers["job-meta"])).toEqual(many);
  expect(Object.keys(headers).length).toBeLessThan(100);
});

test("3,700 bytes of meta pass even nginx's default buffer", async () => {
  const api = await behindNginx("", (settings) => settings.replace(/proxy_buffer.*/g, ""));
  const queue = api.queue("emails");
  await queue.put("x", {}, { "job-meta-trace": "m".repeat(3695) });
  expect((await api.post(`${queue.path}/reservations`, raw)).headers["job-meta-trace"]).toHaveLength(3695);
});
