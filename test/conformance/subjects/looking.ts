import { expect } from "vitest";
import { bodiesOf, drain, eventually, expectCounts, expectProblem, hold, numbered, reserveOne } from "../checks.ts";
import { keyed } from "./keys.ts";

async function pageThrough(queue, query) {
  const jobs = [];
  let cursor: string | undefined;
  do {
    const page = await queue.peek({ ...query, cursor });
    expect(page.jobs.length).toBeLessThanOrEqual(query.limit);
    jobs.push(...page.jobs);
    cursor = page.next;
    if (cursor !== undefined) expect(cursor).toMatch(/^[\w.~-]+$/);
  } while (cursor !== undefined);
  return bodiesOf(jobs);
}

export function looking({ test, has, backend }) {
  test("bodyStart cuts the bodies of a listing, text between characters, and gives their sizes", async ({
    api,
    queue,
  }) => {
    const cases = [
      ["aéé", { body: "aé", encoding: "utf8", bodyBytes: 5 }],
      [Buffer.from([255, 254, 253, 252, 251]), { body: "//79/A==", encoding: "base64", bodyBytes: 5 }],
      ["four", { body: "four", encoding: "utf8", bodyBytes: undefined }],
    ];
    for (const [index, [whole, expected]] of cases.entries()) {
      const own = api.queue(`${queue.name}-${index}`);
      await own.put(whole);
      const [{ body, encoding, bodyBytes }] = (await own.peek({ bodyStart: 4 })).jobs;
      expect({ body, encoding, bodyBytes }).toEqual(expected);
    }
  });

  test("the gateway is healthy and ready", async ({ api }) => {
    for (const path of ["/healthz", "/readyz"]) expect((await api.get(path)).status).toBe(200);
  });

  test("an unused queue shows zeros and no jobs, and looking doesn't make it exist", async ({ api, queue }) => {
    await expectCounts(queue, { name: queue.name, backend: "main", keys: 0, waiting: 0, dropped: 0, paused: false });
    expect(await queue.peek()).toEqual({ jobs: [] });
    expect((await api.get("/v1/queues")).json.queues.map(({ name }) => name)).not.toContain(queue.name);
  });

  test("the list of queues shows a queue with its counts", async ({ api, queue }) => {
    await hold(queue);
    await queue.putBatch(["a", "b"]);
    const { json } = await api.get("/v1/queues");
    expect(json.queues.filter(({ name }) => name === queue.name)).toMatchObject([
      { backend: "main", ready: 2, reserved: 1, delayed: 0, buried: 0, paused: false },
    ]);
    expect(json).not.toHaveProperty("unavailable");
  });

  test("a peek shows the next job first, with no receipt, and changes nothing", async ({ queue }) => {
    await queue.putBatch(["first", "second"]);
    for (const query of [{}, { state: "ready", limit: 1 }]) {
      const { jobs } = await queue.peek(query);
      expect(bodiesOf(jobs)).toEqual(has("pages") && !query.limit ? ["first", "second"] : ["first"]);
      expect(jobs[0]).toMatchObject({ queue: queue.name, state: "ready" });
      expect(jobs[0]).not.toHaveProperty("receipt");
    }
    await expectCounts(queue, { ready: 2 });
    const job = await reserveOne(queue);
    expect(job.body).toBe("first");
    if (has("retries")) expect(job.attempts).toBe(1);
  });

  if (!backend.keepsNotes) {
    test("oldestReadyAge is left out, since the server can't tell it", async ({ queue }) => {
      await queue.put("x");
      expect(await queue.counts()).not.toHaveProperty("oldestReadyAge");
    });
  }

  if (!has("states")) return;

  test("each state is counted, and can be peeked at", async ({ pinned }) => {
    await pinned.bury(await hold(pinned, "buried"));
    await hold(pinned, "reserved");
    await pinned.putBatch(["ready", { body: "delayed", delay: 3600 }]);
    await expectCounts(pinned, { ready: 1, delayed: 1, reserved: 1, buried: 1 });
    for (const state of ["ready", "delayed", "reserved", "buried"]) {
      const { jobs } = await pinned.peek({ state });
      expect(jobs).toMatchObject([{ state, body: state }]);
      expect(jobs[0]).not.toHaveProperty("receipt");
    }
  });

  test("an id finds nothing under another queue's name, nor does one that is made up", async ({ api, queue }) => {
    const id = await queue.put("x", { delay: 3600 });
    const strangers = ["0", "-1", "1e3", "9".repeat(30), "__proto__", `0${id}`, `${id}.0`].map(queue.jobPath);
    for (const path of [api.queue(`${queue.name}-2`).jobPath(id), ...strangers]) {
      expectProblem(await api.get(path), "job_not_found");
      expectProblem(await api.get(`${path}/body`), "job_not_found");
      expectProblem(await api.post(`${path}/kick`), "job_not_found");
      expectProblem(await api.post(`${path}/reservations`), "job_not_found");
      expectProblem(await api.delete(`${path}?force=true`), "job_not_found");
    }
    await expectCounts(queue, { delayed: 1 });
  });

  if (backend.kind === "beanstalk") {
    test("a job and a queue show beanstalkd's own counters", async ({ queue }) => {
      const job = await hold(queue);
      await queue.release(job);
      expect((await queue.job(job.id)).stats).toMatchObject({ reserves: 1, releases: 1 });
      expect((await queue.counts()).stats).toMatchObject({ "total-jobs": 1 });
    });
  }

  if (!has("pages")) return;

  test("oldestReadyAge is the seconds that a ready job has waited, and 0 with none", async ({ queue }) => {
    const since = Date.now();
    await queue.put("x");
    await eventually(async () => expect((await queue.counts()).oldestReadyAge).toBeGreaterThanOrEqual(1));
    expect((await queue.counts()).oldestReadyAge).toBeLessThan((Date.now() - since) / 1000 + 1);
    await drain(queue);
    await expectCounts(queue, { oldestReadyAge: 0 });
  });

  test("a page has 10 jobs by default, and the cursor leads through them all", async ({ queue }) => {
    await queue.putBatch(numbered(25));
    expect(bodiesOf((await queue.peek()).jobs)).toEqual(numbered(10));
    expect(await pageThrough(queue, { limit: 7 })).toEqual(numbered(25));
  });

  test("pages of ready jobs list each key's line whole, in turn", async ({ queue }) => {
    await queue.putBatch([...keyed("a1 b1 a2 -1 b2 a3"), ...keyed("c1", { priority: 1 })]);
    expect((await pageThrough(queue, { limit: 2 })).join(" ")).toBe("c1 a1 a2 a3 b1 b2 -1");
  });

  test("delayed jobs are listed as they fall due, and reserved ones as they run out", async ({ queue }) => {
    for (const seconds of [3000, 1000, 2000]) {
      await hold(queue, `${seconds}`, { ttr: seconds });
      await queue.put(`${seconds}`, { delay: seconds });
    }
    for (const state of ["delayed", "reserved"]) {
      expect(await pageThrough(queue, { state, limit: 2 })).toEqual(["1000", "2000", "3000"]);
    }
  });

  test("a cursor outlives the jobs before it", async ({ queue }) => {
    const ids = await queue.putBatch(numbered(4));
    const { next } = await queue.peek({ limit: 2 });
    for (const id of ids.slice(0, 2)) await queue.cancel(id);
    expect(bodiesOf((await queue.peek({ cursor: next })).jobs)).toEqual(["2", "3"]);
  });
}
