import { expect } from "vitest";
import { bodiesOf, drain, expectCounts, expectProblem, expectTime, hold, numbered, reserveOne } from "../checks.ts";

const raw = { headers: { accept: "application/octet-stream" } };

export function reserving({ test, has, backend }) {
  test("a reserve gives one job, for an hour, with a receipt and a URL that acknowledges it", async ({
    api,
    queue,
  }) => {
    const [id] = await queue.putBatch(["first", "second"]);
    const since = Date.now();
    const job = await reserveOne(queue);
    expect(job).toMatchObject({ queue: queue.name, state: "reserved", body: "first", encoding: "utf8" });
    expect(job.receipt).toMatch(/^[\w.~-]+$/);
    expect(job.url).toBe(`${queue.jobPath(job.id)}?receipt=${job.receipt}`);
    expectTime(job.reservedUntil, 3600, since);
    if (has("byId")) expect(job).toMatchObject({ id, attempts: 1, priority: 1000, ttr: 3600 });
    else expect(job).not.toHaveProperty("attempts");
    await expectCounts(queue, { ready: 1, reserved: 1 });

    expect(await api.delete(job.url)).toMatchObject({ status: 204, text: "" });
    await expectCounts(queue, { ready: 1 });
  });

  test("an empty queue answers 200 with no jobs, or 204 to a raw reserve", async ({ api, queue }) => {
    expect(await api.post(`${queue.path}/reservations`)).toMatchObject({ status: 200, json: { jobs: [] } });
    expect(await api.post(`${queue.path}/reservations`, raw)).toMatchObject({ status: 204, text: "" });
  });

  test("max is a ceiling, and a reserve never waits to fill it", async ({ queue }) => {
    await queue.putBatch(numbered(5));
    expect(bodiesOf(await queue.reserve({ max: 3 }))).toEqual(["0", "1", "2"]);
    expect(bodiesOf(await queue.reserve({ max: 1000, wait: 300 }))).toEqual(["3", "4"]);
  });

  test("a reserve stops at 16 MiB of bodies, and leaves the rest ready", async ({ queue, pinned }) => {
    const fitting = Math.floor(2 ** 24 / backend.maxBodyBytes);
    const half = Array(fitting / 2 + 1).fill("x".repeat(backend.maxBodyBytes));
    await Promise.all([pinned.putBatch(half), pinned.putBatch(half)]);
    // It takes fewer while other large answers are under way.
    const { length } = await pinned.reserve({ max: 1000 });
    expect(length).toBeGreaterThan(0);
    expect(length).toBeLessThanOrEqual(fitting);
    await expectCounts(queue, { ready: fitting + 2 - length, reserved: length });
    await pinned.remove();
  });

  test("workers that race get each job once", async ({ queue }) => {
    await queue.putBatch(numbered(60));
    const shares = await Promise.all([1, 1, 2, 3, 5].map((max) => drain(queue, { max })));
    expect(shares.flat().sort()).toEqual(numbered(60).sort());
    await expectCounts(queue);
  });

  test("a raw reserve gives the body alone, and the job's fields in headers", async ({ api, queue }) => {
    const since = Date.now();
    await queue.put("hello", has("key") ? { key: "é 1%" } : {});
    const { status, headers, text } = await api.post(`${queue.path}/reservations`, raw);
    expect({ status, text }).toEqual({ status: 200, text: "hello" });
    expect(headers["job-queue"]).toBe(queue.name);
    expect(headers["job-url"]).toBe(`${queue.jobPath(headers["job-id"])}?receipt=${headers["job-receipt"]}`);
    expect(headers["job-attempts"]).toBe(has("retries") ? "1" : undefined);
    expect(headers["job-key"]).toBe(has("key") ? "%C3%A9%201%25" : undefined);
    expectTime(headers["job-reserved-until"], 3600, since);
    expect((await api.delete(headers["job-url"])).status).toBe(204);
  });

  test("a raw reserve refuses max above 1, since it could show only one job", async ({ api, queue }) => {
    await queue.putBatch(["a", "b"]);
    expectProblem(await api.post(`${queue.path}/reservations?max=2`, raw), "invalid_request", "max");
    await expectCounts(queue, { ready: 2 });
  });

  test("ttr on a reserve sets the length of that reservation only", async ({ queue }) => {
    const since = Date.now();
    const job = await hold(queue, "x", {}, { ttr: 7200 });
    expectTime(job.reservedUntil, 7200, since);
    await queue.release(job);
    expectTime((await reserveOne(queue)).reservedUntil, 3600, since);
  });

  if (!has("byId")) return;

  test("a reservation lasts the job's own ttr, and its receipt is shown to nobody else", async ({ queue }) => {
    const since = Date.now();
    const { id, reservedUntil } = await hold(queue, "x", { ttr: 90 });
    expectTime(reservedUntil, 90, since);
    const seen = await queue.job(id);
    expect(seen).toMatchObject({ state: "reserved", attempts: 1, ttr: 90 });
    expect(seen).not.toHaveProperty("receipt");
    expect(seen).not.toHaveProperty("url");
  });

  test("a ready, delayed or buried job can be reserved by id, even in a paused queue", async ({ api, queue }) => {
    const buried = await hold(queue);
    await queue.bury(buried);
    const [, ready, delayed] = await queue.putBatch(["ahead", "ready", { body: "delayed", delay: 3600 }]);
    await queue.pause();
    for (const id of [ready, delayed, buried.id]) {
      const since = Date.now();
      const answer = await api.post(`${queue.jobPath(id)}/reservations?ttr=90`);
      expect(answer).toMatchObject({ status: 200, json: { jobs: [{ id, state: "reserved" }] } });
      expectTime(answer.json.jobs[0].reservedUntil, 90, since);
      expectProblem(await api.post(`${queue.jobPath(id)}/reservations`), "job_reserved");
      await queue.ack(answer.json.jobs[0]);
    }
    await expectCounts(queue, { ready: 1, paused: true });
  });
}
