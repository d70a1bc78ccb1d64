import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { during } from "../support/during.ts";
import { startBeanstalkd, startRedis } from "../support/servers.ts";
import { root, serve, verdict } from "./setup.ts";

let redis;
let gateways = 0;
beforeAll(async () => {
  redis = await startRedis();
});
afterAll(() => redis.close());

async function serveTwoUsers(backends, queues = []) {
  const gateway = await serve({ backends, tokens: [root], queues });
  const pinnedTo = async (key, allow = ["put", "read"]) =>
    gateway.as(await gateway.mint({ allow, queues: ["*"], key }));
  return { ...gateway, pinnedTo, ann: await pinnedTo("ann"), bob: await pinnedTo("bob") };
}

describe.for([
  ["the embedded store", () => undefined],
  ["Redis", () => ({ main: { url: redis.url, prefix: `gateway-${++gateways}` } })],
])("on %s, a pinned token", ([, backends]) => {
  test("gives its key to every job that it puts, and sets neither another key nor a priority", async () => {
    const { admin, ann } = await serveTwoUsers(backends());
    const queue = ann.queue("q");
    const lines = { body: "1\n2", headers: { "content-type": "application/x-ndjson" } };
    await queue.put("alone");
    await queue.put("named", { key: "ann" });
    await queue.putBatch(["plain", { body: "with options", ttr: 5 }]);
    await ann.post(`${queue.path}/batches`, lines);

    for (const option of [{ key: "bob" }, { priority: 1000 }]) {
      const json = { jobs: [{ body: "fine" }, { body: "x", ...option }] };
      expect(await verdict(ann.post(`${queue.path}/jobs`, { query: option }))).toBe("403 forbidden");
      expect(await verdict(ann.post(`${queue.path}/batches`, { ...lines, query: option }))).toBe("403 forbidden");
      expect(await verdict(ann.post(`${queue.path}/batches`, { json }))).toBe("403 forbidden");
      const alone = await ann.post(`${queue.path}/batches?atomic=false`, { json });
      expect(alone.json.results).toMatchObject([{ status: 201 }, { status: 403 }]);
    }
    const { jobs } = await admin.queue("q").peek({ limit: 100 });
    expect(jobs).toMatchObject(Array(8).fill({ key: "ann", priority: 1000 }));
  });

  test("can't tell another key's job, or one with no key, from one that is gone", async () => {
    const { admin, ann, bob } = await serveTwoUsers(backends());
    const queue = admin.queue("q");
    const finished = await bob.queue("q").put("x", { keep: 60 });
    await queue.complete((await queue.reserve())[0], "private");
    const others = [
      finished,
      await bob.queue("q").put("x", { keep: 60 }),
      await bob.queue("q").put("not kept"),
      await queue.put("x", { keep: 60 }),
      await queue.put("x", { keep: 60, key: "Ann" }),
    ];
    await queue.reserve();
    const gone = await queue.put("x");
    await queue.cancel(gone);

    for (const request of [
      "GET ",
      "GET /body",
      "GET /result?wait=30",
      "GET /events",
      "DELETE ",
      "DELETE ?force=true",
    ]) {
      const [method, tail] = request.split(" ");
      const answerAbout = async (id) => (await ann.request(method, queue.jobPath(id) + tail)).json;
      const missing = await answerAbout(gone);
      expect(missing.code).toBe("job_not_found");
      for (const id of others) expect(await answerAbout(id), request).toEqual(missing);
    }
    expect(await queue.counts()).toMatchObject({ ready: 3, reserved: 1 });
    expect((await bob.get(`${queue.jobPath(finished)}/result`)).text).toBe("private");
  });

  test("deduplicates against its own key only", async () => {
    const { admin, ann, bob } = await serveTwoUsers(backends());
    const alike = [{ query: { unique: "same" } }, { headers: { "idempotency-key": "same" } }];
    for (const options of alike) {
      const putting = (api, body) => api.post("/v1/queues/q/jobs", { ...options, body });
      await putting(admin, "of no key");
      await putting(bob, "of bob");
      const own = await putting(ann, "of ann");
      expect(own.status).toBe(201);
      expect((await putting(ann, "of ann")).json).toEqual({ id: own.json.id, duplicate: true });
    }
    expect(await admin.queue("q").counts()).toMatchObject({ ready: 6 });
  });

  test("displaces its own jobs only, and its backlog doesn't hold up another key", async () => {
    const { admin, ann, bob } = await serveTwoUsers(backends(), [{ match: "latest", maxPerKey: 1 }]);
    const bodiesOf = async (name) => (await admin.queue(name).reserve({ max: 10 })).map(({ body }) => body);
    await bob.queue("latest").put("bob");
    await ann.queue("latest").putBatch(["ann 1", "ann 2", "ann 3"]);
    expect(await bodiesOf("latest")).toEqual(["bob", "ann 3"]);
    await ann.queue("q").putBatch(["ann 1", "ann 2", "ann 3"]);
    await bob.queue("q").put("bob");
    expect(await bodiesOf("q")).toEqual(["ann 1", "bob", "ann 2", "ann 3"]);
  });

  test("cancels its own jobs if it may put, and reads them if it may read", async () => {
    const { admin, pinnedTo } = await serveTwoUsers(backends());
    const [writer, reader] = [await pinnedTo("ann", ["put"]), await pinnedTo("ann", ["read"])];
    const path = writer.queue("q").jobPath(await writer.queue("q").put("x"));
    expect([await verdict(writer.get(path)), await verdict(reader.get(path))]).toEqual(["403 forbidden", "200"]);
    expect(await verdict(reader.delete(path))).toBe("403 forbidden");
    const [{ url }] = await admin.queue("q").reserve();
    expect(await verdict(writer.delete(url))).toBe("403 forbidden");
    expect(await verdict(writer.delete(path))).toBe("409 job_reserved");
    expect(await verdict(writer.delete(`${path}?force=true`))).toBe("204");
  });

  test("stops following a job that an edit gives to another key", async () => {
    const { admin, ann } = await serveTwoUsers(backends());
    const queue = admin.queue("q");
    const path = queue.jobPath(await ann.queue("q").put("x", { keep: 60 }));
    const stream = await ann.stream(`${path}/events`);
    await admin.request("PATCH", path, { json: { key: "bob", meta: { note: "private" } } });
    await queue.complete((await queue.reserve())[0], "done");
    const told = await stream.ended;
    expect(told.at(-1).data.outcome).toBe("cancelled");
    expect(JSON.stringify(told)).not.toContain("private");
  });

  test("never sees a worker's reason", async () => {
    const { admin, ann } = await serveTwoUsers(backends());
    const queue = admin.queue("q");
    const path = queue.jobPath(await ann.queue("q").put("x", { keep: 60 }));
    const seenBy = async (api) => [(await api.get(path)).text, (await api.get(`${path}/result`)).text];
    const streams = [await ann.stream(`${path}/events`), await admin.stream(`${path}/events`)];
    await queue.release((await queue.reserve())[0], { reason: "a stack trace" });
    const released = [await seenBy(ann), await seenBy(admin)];
    await queue.bury((await queue.reserve())[0], { reason: "a stack trace" });
    const buried = [await seenBy(ann), await seenBy(admin)];

    const tellsReason = async (who) =>
      [...released[who], ...buried[who], JSON.stringify(await streams[who].ended)].map((text) =>
        text.includes("trace"),
      );
    expect(await tellsReason(0)).toEqual(Array(5).fill(false));
    expect(await tellsReason(1)).toEqual(Array(5).fill(true));
  });
});

test("on beanstalkd, which has no keys, a pinned token puts, reads and cancels nothing", async () => {
  const { admin, ann } = await serveTwoUsers({ main: (await during(startBeanstalkd())).url });
  const queue = admin.queue("q");
  const path = queue.jobPath(await queue.put("x"));
  expect(await verdict(ann.post(`${queue.path}/jobs`, { body: "x" }))).toBe("422 unsupported");
  expect(await verdict(ann.get(path))).toBe("404 job_not_found");
  expect(await verdict(ann.delete(path))).toBe("404 job_not_found");
  expect(await queue.counts()).toMatchObject({ ready: 1 });
});
