import { expect } from "vitest";
import { drain, expectCounts, expectProblem, expectTime, FOREVER, numbered, reserveOne } from "../checks.ts";
import { queueName } from "../policies.ts";

const tenYears = 3650 * 86_400;

export function putting({ test, has }) {
  test("a put answers 201 with a URL-safe id and its Location", async ({ api, queue }) => {
    const { status, headers, json } = await api.post(`${queue.path}/jobs`, { body: "hello" });
    expect(status).toBe(201);
    expect(json).toEqual({ id: expect.stringMatching(/^[\w.~-]+$/) });
    expect(headers.location).toBe(queue.jobPath(json.id));
  });

  test("jobs are delivered in the order of putting, and only from their own queue", async ({ api, queue }) => {
    const other = api.queue(`${queue.name}-2`);
    for (const body of numbered(12)) await Promise.all([queue.put(body), other.put(`other ${body}`)]);
    expect(await drain(queue)).toEqual(numbered(12));
    expect(await drain(other)).toEqual(numbered(12, "other "));
  });

  test("puts that arrive together each get an id and a job of their own", async ({ queue }) => {
    const ids = await Promise.all(numbered(30).map((body) => queue.put(body)));
    expect(new Set(ids).size).toBe(30);
    expect((await drain(queue, { max: 10 })).sort()).toEqual(numbered(30).sort());
  });

  if (!has("priority")) return;

  test("a job has priority 1000 and an hour to run unless it says otherwise", async ({ queue }) => {
    const since = Date.now();
    const id = await queue.put("hello");
    const job = await queue.job(id);
    expect(job).toMatchObject({ id, queue: queue.name, state: "ready", body: "hello", priority: 1000, ttr: 3600 });
    expect(job.attempts).toBe(0);
    expectTime(job.createdAt, 0, since);
    for (const field of ["receipt", "url", "key", "meta", "keep", "reason", "progress", "reservedUntil", "buriedAt"]) {
      expect(job).not.toHaveProperty(field);
    }
  });

  test("the lowest priority comes first, over the whole range", async ({ queue }) => {
    const priorities = [0, 9, 10, 1000, 2 ** 31 - 1, 2 ** 31, 2 ** 32 - 2, 2 ** 32 - 1];
    for (const priority of priorities.toReversed()) await queue.put(`${priority}`, { priority });
    const jobs = await queue.reserve({ max: 10 });
    expect(jobs.map((job) => [job.body, job.priority])).toEqual(priorities.map((value) => [`${value}`, value]));
  });

  test.for([3600, tenYears])("a job with delay=%d waits, and holds up no other", async (delay, { queue }) => {
    const since = Date.now();
    const id = await queue.put("later", { delay, priority: 0 });
    await queue.put("now", { delay: 0 });
    expect(await drain(queue)).toEqual(["now"]);
    await expectCounts(queue, { delayed: 1 });
    const job = await queue.job(id);
    expect(job.state).toBe("delayed");
    expectTime(job.readyAt, delay, since);
  });

  test("a fractional delay is never cut short", async ({ queue }) => {
    const since = Date.now();
    await queue.put("later", { delay: 0.4 });
    await reserveOne(queue, { wait: FOREVER });
    expect(Date.now() - since).toBeGreaterThanOrEqual(399);
  });

  test("a request's value beats a rule's, which beats the default", async ({ api }) => {
    const queue = api.queue(queueName("defaults"));
    expect(await queue.job(await queue.put("x"))).toMatchObject({ priority: 7, ttr: 60 });
    expect(await queue.job(await queue.put("x", { priority: 0 }))).toMatchObject({ priority: 0, ttr: 60 });
    expect(await queue.job(await queue.put("x", { ttr: 5 }))).toMatchObject({ priority: 7, ttr: 5 });
  });

  test("delay=0 overrides a rule's delay", async ({ api }) => {
    const queue = api.queue(queueName("later"));
    await queue.put("later");
    await queue.put("now", { delay: 0 });
    await expectCounts(queue, { ready: 1, delayed: 1 });
  });

  if (!has("meta")) return;

  test("Job-Meta headers come back as the job's meta", async ({ api, queue }) => {
    await queue.put("x", {}, { "Job-Meta-Type": "welcome", "job-meta-trace-id": '00-"a", b' });
    const job = await reserveOne(queue);
    expect(job.meta).toEqual({ type: "welcome", "trace-id": '00-"a", b' });
    await queue.release(job);
    const { headers } = await api.post(`${queue.path}/reservations`, {
      headers: { accept: "application/octet-stream" },
    });
    expect(headers).toMatchObject({ "job-meta-type": "welcome", "job-meta-trace-id": '00-"a", b' });
  });

  test("meta may take up 4 kB in all", async ({ api, queue }) => {
    const meta = (bytes) => ({ "job-meta-a": "a".repeat(bytes), "job-meta-b": "b".repeat(bytes) });
    const answer = await api.post(`${queue.path}/jobs`, { body: "x", headers: meta(2100) });
    expectProblem(answer, "invalid_request", "meta");
    await queue.put("x", {}, meta(1950));
    await expectCounts(queue, { ready: 1 });
  });

  test("maxLength counts ready and delayed jobs, and a put beyond it is queue_full", async ({ api }) => {
    const queue = api.queue(queueName("three"));
    await queue.putBatch(["a", "b", { body: "c", delay: 3600 }]);
    expectProblem(await api.post(`${queue.path}/jobs`, { body: "d" }), "queue_full", /maxLength/);
    const job = await reserveOne(queue);
    await queue.put("d");
    await queue.release(job);
    await expectCounts(queue, { ready: 3, delayed: 1 });
  });

  test("puts that race for the last places never pass maxLength", async ({ api }) => {
    const queue = api.queue(queueName("three"));
    const answers = await Promise.all(numbered(10).map((body) => api.post(`${queue.path}/jobs`, { body })));
    expect(answers.map(({ status }) => status).sort()).toEqual([201, 201, 201, ...Array(7).fill(429)]);
    await expectCounts(queue, { ready: 3 });
  });

  test("an id is never reused, even after its queue was deleted", async ({ queue }) => {
    const ids = await queue.putBatch(numbered(5));
    await queue.remove();
    expect(new Set([...ids, ...(await queue.putBatch(numbered(5)))]).size).toBe(10);
  });
}
