import { expect } from "vitest";
import { drain, expectCounts, expectProblem, expectTime, FOREVER, hold, inSeconds, reserveOne } from "../checks.ts";

export function times({ test, has, backend }) {
  test("a job put for a time is ready then, and not before", async ({ queue }) => {
    const at = inSeconds(1);
    await queue.put("x", { at });
    await reserveOne(queue, { wait: FOREVER });
    expect(Date.now()).toBeGreaterThanOrEqual(Date.parse(at) - 1);
  });

  test("a time in the past means now", async ({ queue }) => {
    await queue.release(await hold(queue, "x", { at: "1969-07-20T20:17:00Z" }), { at: inSeconds(-1) });
    expect(await drain(queue)).toEqual(["x"]);
  });

  test("at stands in a release, a batch and its jobs, where it replaces the batch's delay", async ({ queue }) => {
    const [since, at] = [Date.now(), inSeconds(3600)];
    const released = await hold(queue);
    await queue.release(released, { at });
    const ids = [released.id, ...(await queue.putBatch([{ body: "x", at }], { delay: 60 }))];
    ids.push((await queue.putBatch(["x", { body: "now", delay: 0 }], { at }))[0]);
    for (const { readyAt } of await Promise.all(ids.map(queue.job))) {
      if (backend.keepsNotes) expect(readyAt).toBe(at);
      else expectTime(readyAt, 3600, since);
    }
    await expectCounts(queue, { ready: 1, delayed: 3 });
  });

  test("at and delay together are refused, and so is a time with no zone", async ({ api, queue }) => {
    const put = (query) => api.post(`${queue.path}/jobs`, { body: "x", query });
    expectProblem(await put({ at: inSeconds(1), delay: 1 }), "invalid_request", "at and delay");
    expectProblem(await put({ at: "2030-01-01T09:00:00" }), "invalid_request", "no zone");
    await expectCounts(queue);
  });

  if (!has("snooze")) return;

  test("a time may be written as date libraries write it", async ({ api, queue }) => {
    const day = inSeconds(3 * 86_400).slice(0, 10);
    const forms = [
      "T09:00Z",
      "t09:00:00.000000z",
      "T10:00:00+01:00",
      "%2010:00:00%20%2B0100",
      "%2009:00:00%20UTC",
      "T03:30-05:30[Some/Zone]",
    ];
    for (const form of forms) {
      const { json } = await api.post(`${queue.path}/jobs?at=${day}${form}`, { body: "x" });
      expect((await queue.job(json.id)).readyAt, form).toBe(`${day}T09:00:00.000Z`);
    }
  });

  test("a snooze counts neither an attempt nor a failure, and never buries", async ({ api, queue }) => {
    let job = await hold(queue, "x", { maxAttempts: 1 });
    await queue.snooze(job, { delay: 0.05 });
    expectProblem(await api.delete(job.url), "stale_receipt");
    job = await reserveOne(queue, { wait: FOREVER });
    expect(job.attempts).toBe(1);
    const at = inSeconds(3600);
    const jobs = [{ queue: queue.name, id: job.id, receipt: job.receipt, action: "snooze", at }];
    expect((await api.post("/v1/acks", { json: { jobs } })).json.results).toEqual([{ status: 204 }]);
    const snoozed = await queue.job(job.id);
    expect(snoozed).toMatchObject({ state: "delayed", attempts: 0, readyAt: at });
    expect(snoozed).not.toHaveProperty("failures");
  });

  test("a snooze must say for how long", async ({ api, queue }) => {
    const { id, receipt } = await hold(queue);
    expectProblem(
      await api.post(`${queue.jobPath(id)}/snooze`, { query: { receipt } }),
      "invalid_request",
      "delay or at",
    );
    await expectCounts(queue, { reserved: 1 });
  });
}
