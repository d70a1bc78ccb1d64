import { expect } from "vitest";
import { drain, expectCounts, expectProblem, expectTime, hold, numbered, untilWaiting, wokenBy } from "../checks.ts";
import { queueName } from "../policies.ts";

async function fillEveryState(queue) {
  await queue.bury(await hold(queue));
  const held = await hold(queue);
  await queue.putBatch(["ready", { body: "delayed", delay: 3600 }]);
  return held;
}

export function operating({ test, has, backend }) {
  test("a purge removes every ready job of its queue, and leaves the reserved", async ({ api, queue }) => {
    const other = api.queue(`${queue.name}-2`);
    const held = await hold(queue);
    await Promise.all([queue.putBatch(numbered(600)), queue.putBatch(numbered(600)), other.put("x")]);
    expect(await queue.purge({ state: "ready" })).toBe(1200);
    expect(await queue.purge({ state: "ready" })).toBe(0);
    await expectCounts(queue, { reserved: 1, dropped: 0 });
    await expectCounts(other, { ready: 1 });
    await queue.ack(held);
  });

  test("a purge of the reserved jobs leaves the ready", async ({ pinned }) => {
    await hold(pinned);
    await pinned.put("x");
    expect(await pinned.purge({ state: "reserved" })).toBe(1);
    await expectCounts(pinned, { ready: 1, reserved: 0 });
  });

  test("a deleted queue leaves the list, and can be used again", async ({ api, queue }) => {
    await queue.putBatch(numbered(3));
    expect(await queue.remove()).toEqual({ deleted: 3 });
    expect(await queue.remove()).toEqual({ deleted: 0 });
    expect((await api.get("/v1/queues")).json.queues.map(({ name }) => name)).not.toContain(queue.name);
    await queue.put("new");
    expect(await drain(queue)).toEqual(["new"]);
  });

  test("deleting a queue removes the jobs that its workers hold", async ({ pinned }) => {
    const held = await hold(pinned);
    expect(await pinned.remove()).toEqual({ deleted: 1 });
    await expect(pinned.release(held)).rejects.toThrow(/job_not_found|stale_receipt/);
    await expectCounts(pinned);
  });

  test("a waiter outlives the deletion of its queue", async ({ api, queue }) => {
    expect(await wokenBy(api, queue, () => queue.remove().then(() => queue.put("x")))).toHaveLength(1);
  });

  if (!has("pause")) return;

  test("a paused queue takes puts and acknowledgements, and hands out nothing until resumed", async ({ queue }) => {
    const held = await hold(queue);
    await queue.pause();
    await queue.ack(held);
    await queue.put("x");
    for (const wait of [0, 0.2]) expect(await queue.reserve({ wait })).toEqual([]);
    await expectCounts(queue, { ready: 1, paused: true });
    await queue.resume();
    await queue.resume();
    await expectCounts(queue, { ready: 1, paused: false });
    expect(await drain(queue)).toEqual(["x"]);
  });

  test("a queue can be paused before it is used, and is then listed", async ({ api, queue }) => {
    const since = Date.now();
    await queue.pause({ for: 3600 });
    expectTime((await queue.counts()).pausedUntil, 3600, since);
    const { queues } = (await api.get("/v1/queues")).json;
    expect(queues).toContainEqual(expect.objectContaining({ name: queue.name, paused: true }));
    await queue.put("x");
    expect(await queue.reserve()).toEqual([]);
  });

  test("a pause also holds for a worker that was already waiting", async ({ api, queue }) => {
    const jobs = await wokenBy(api, queue, async () => {
      await queue.pause();
      await queue.put("x");
      expect(await queue.reserve({ wait: 0.2 })).toEqual([]);
      await untilWaiting(api, queue, 1);
      await expectCounts(queue, { ready: 1, paused: true });
      await queue.resume();
    });
    expect(jobs).toHaveLength(1);
  });

  test.for(["ready", "delayed", "reserved", "buried"])(
    "a purge of %s leaves the other states",
    async (state, { pinned }) => {
      await fillEveryState(pinned);
      expect(await pinned.purge({ state })).toBe(1);
      await expectCounts(pinned, { ready: 1, delayed: 1, reserved: 1, buried: 1, [state]: 0 });
    },
  );

  test("deleting a queue removes its jobs in every state, and its pause", async ({ api, queue, pinned }) => {
    const held = await fillEveryState(pinned);
    await queue.pause();
    expect(await pinned.remove()).toEqual({ deleted: 4 });
    await expectCounts(queue, { paused: false });
    expectProblem(await api.delete(held.url), "job_not_found");
  });

  test("a job that another gateway holds can be reached, except on beanstalkd", async ({ api, queue, pinned }) => {
    const last = api.gateways.at(-1);
    const [cancelled] = [await hold(pinned), await hold(pinned)];
    const answer = await last.delete(`${queue.jobPath(cancelled.id)}?force=true`);
    const outOfReach = backend.kind === "beanstalk" && api.gateways.length > 1;
    if (outOfReach) expectProblem(answer, "job_reserved");
    else expect(answer.status).toBe(204);
    expect(await last.queue(queue.name).remove()).toEqual(outOfReach ? { deleted: 0, remaining: 2 } : { deleted: 1 });
  });

  if (!has("keep")) return;

  test("deleting a queue forgets its drops, outcomes and idempotency keys", async ({ api }) => {
    const queue = api.queue(queueName("latest"));
    const done = await hold(queue, "x", { keep: 600 });
    await queue.complete(done, "result");
    await queue.putBatch(numbered(3), { key: "k" });
    await queue.put("x", { unique: "u" }, { "idempotency-key": "i" });
    await expectCounts(queue, { ready: 3, dropped: 1 });
    await queue.remove();
    await expectCounts(queue, { keys: 0, dropped: 0 });
    expectProblem(await api.get(queue.jobPath(done.id)), "job_not_found");
    await queue.put("y", { unique: "u" }, { "idempotency-key": "i" });
  });
}
