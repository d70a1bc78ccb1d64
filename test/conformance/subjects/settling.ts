import { expect } from "vitest";
import {
  drain,
  eventually,
  expectCounts,
  expectProblem,
  expectTime,
  FOREVER,
  hold,
  outlast,
  reserveOne,
} from "../checks.ts";

const untilRunOut = (queue) => eventually(() => expectCounts(queue, { ready: 1 }));

export function settling({ test, has, backend }) {
  const actions = ["complete", "release", "touch", ...(has("bury") ? ["bury"] : [])];

  async function expectRefused(api, queue, { id, receipt }, code) {
    const query = { receipt };
    expectProblem(await api.delete(queue.jobPath(id), { query }), code);
    for (const action of actions) expectProblem(await api.post(`${queue.jobPath(id)}/${action}`, { query }), code);
  }

  test("complete ends a job like a delete, whether or not its result is kept", async ({ queue }) => {
    await queue.complete(await hold(queue), "{not json", { "content-type": "application/json" });
    await queue.complete(await hold(queue));
    await expectCounts(queue);
  });

  test("a released job keeps its place, and comes with a new receipt", async ({ queue }) => {
    await queue.putBatch(["first", "second"]);
    const job = await reserveOne(queue);
    await queue.release(job, { reason: "busy" });
    const again = await reserveOne(queue);
    expect(again.body).toBe("first");
    expect(again.receipt).not.toBe(job.receipt);
    expect(again.attempts).toBe(has("retries") ? 2 : undefined);
    expect(again.reason).toBe(backend.keepsNotes ? "busy" : undefined);
  });

  test("a release ends its receipt, before and after the next reserve", async ({ api, queue }) => {
    const job = await hold(queue);
    await queue.release(job);
    await expectRefused(api, queue, job, "stale_receipt");
    const again = await reserveOne(queue);
    await expectRefused(api, queue, job, "stale_receipt");
    await queue.ack(again);
  });

  test("a made-up receipt, or another job's, settles nothing", async ({ api, queue }) => {
    const [job, other] = [await hold(queue), await hold(queue)];
    for (const receipt of ["made-up", other.receipt, `${job.receipt}0`]) {
      await expectRefused(api, queue, { id: job.id, receipt }, "stale_receipt");
    }
    await expectCounts(queue, { reserved: 2 });
  });

  test("a receipt is no good under another queue's name", async ({ api, queue }) => {
    const job = await hold(queue);
    await expectRefused(api, api.queue(`${queue.name}-2`), job, "job_not_found");
    await queue.ack(job);
  });

  test("of several acknowledgements at once, exactly one succeeds", async ({ api, queue }) => {
    const job = await hold(queue);
    const answers = await Promise.all([1, 2, 3, 4].map(() => api.delete(job.url)));
    expect(answers.filter(({ status }) => status === 204)).toHaveLength(1);
    for (const { status } of answers) expect([204, 404, 409]).toContain(status);
  });

  test("a touch carries a reservation past its first end", async ({ queue }) => {
    const job = await hold(queue, "x", has("ttr") ? { ttr: 3 } : {}, { ttr: 3 });
    await queue.touch(job, { ttr: 3600, progress: 0.5 });
    expect(await queue.reserve({ wait: 3.5 })).toEqual([]);
    await queue.touch(job);
    await queue.ack(job);
  });

  test("a reservation that ran out can't be released or touched", async ({ api, queue }) => {
    const { id, receipt } = await hold(queue, "x", {}, { ttr: 0.1 });
    await untilRunOut(queue);
    for (const action of actions.slice(1)) {
      expectProblem(await api.post(`${queue.jobPath(id)}/${action}`, { query: { receipt } }), "stale_receipt");
    }
    await expectCounts(queue, { ready: 1 });
  });

  if (!has("byId")) {
    test("a late delete is refused, since Kestrel has given the job back", async ({ api, queue }) => {
      const job = await hold(queue, "x", {}, { ttr: 0.1 });
      await untilRunOut(queue);
      expectProblem(await api.delete(job.url), "stale_receipt");
      await expectCounts(queue, { ready: 1 });
    });
    return;
  }

  test.for(["ack", "complete"])("a late %s succeeds while nobody has reserved the job", async (action, { queue }) => {
    const job = await hold(queue, "x", {}, { ttr: 0.1 });
    await untilRunOut(queue);
    await queue[action](job);
    await expectCounts(queue);
  });

  test("a late delete is stale once another worker has had the job, even if it is back", async ({ api, queue }) => {
    const job = await hold(queue, "x", {}, { ttr: 0.1 });
    await queue.release(await reserveOne(queue, { wait: FOREVER }), { delay: 0 });
    await expectRefused(api, queue, job, "stale_receipt");
    await expectCounts(queue, { ready: 1 });
  });

  test("a job that is gone is job_not_found", async ({ api, queue }) => {
    const job = await hold(queue);
    await queue.ack(job);
    await expectRefused(api, queue, job, "job_not_found");
  });

  test("a job's own ttr ends its reservation, and the next delivery counts", async ({ queue }) => {
    const { id } = await hold(queue, "x", { ttr: 0.3 });
    const again = await reserveOne(queue, { wait: FOREVER });
    expect(again).toMatchObject({ id, attempts: 2 });
    if (backend.keepsNotes) expect(again.reason).toBe("its reservation ran out");
  });

  test("a reservation longer than the job's own ttr holds", async ({ queue }) => {
    const job = await hold(queue, "x", { ttr: 2 }, { ttr: 3600 });
    expect(await queue.reserve({ wait: 3 })).toEqual([]);
    await queue.touch(job);
  });

  test("a release keeps the job's priority, unless it sets a new one", async ({ queue }) => {
    await queue.release(await hold(queue, "x", { priority: 5 }));
    const job = await reserveOne(queue);
    expect(job.priority).toBe(5);
    await queue.put("other", { priority: 6 });
    await queue.release(job, { priority: 7, delay: 0 });
    expect(await drain(queue)).toEqual(["other", "x"]);
  });

  test("a release with a delay holds the job back that long", async ({ queue }) => {
    const since = Date.now();
    const job = await hold(queue);
    await queue.release(job, { delay: 900 });
    await expectCounts(queue, { delayed: 1 });
    expectTime((await queue.job(job.id)).readyAt, 900, since);
  });

  test("a delete without a receipt removes a job in any state but reserved", async ({ api, queue }) => {
    const [buried, held] = [await hold(queue), await hold(queue)];
    await queue.bury(buried);
    const ids = await queue.putBatch(["ready", { body: "delayed", delay: 3600 }]);
    for (const id of [...ids, buried.id]) await queue.cancel(id);
    expectProblem(await api.delete(queue.jobPath(held.id)), "job_reserved");
    expectProblem(await api.delete(`${queue.jobPath(held.id)}?force=false`), "job_reserved");
    await expectCounts(queue, { reserved: 1 });
  });

  test("force cancels a reserved job, and its worker learns it at the next touch", async ({ api, queue, pinned }) => {
    const job = await hold(pinned);
    await pinned.cancel(job.id, { force: true });
    await expectRefused(api, queue, job, "job_not_found");
    await expectCounts(queue);
  });

  if (!backend.keepsNotes) return;

  test("a touch restarts the clock for its last length, and progress lasts until the next reserve", async ({
    queue,
  }) => {
    const job = await hold(queue);
    await queue.touch(job, { ttr: 900, progress: 0 });
    const touched = await queue.job(job.id);
    expect(touched).toMatchObject({ progress: 0, ttr: 3600 });
    await outlast(0.02);
    const since = Date.now();
    await queue.touch(job, { progress: 0.4 });
    const { reservedUntil, progress } = await queue.job(job.id);
    expect(progress).toBe(0.4);
    expectTime(reservedUntil, 900, since);
    expect(Date.parse(reservedUntil)).toBeGreaterThan(Date.parse(touched.reservedUntil));
    await queue.release(job);
    expect(await reserveOne(queue)).not.toHaveProperty("progress");
  });
}
