import { expect } from "vitest";
import { drain, expectCounts, expectProblem, expectTime, hold, numbered, reserveOne } from "../checks.ts";

export async function putBuried(queue, items) {
  await queue.putBatch(items);
  for (const job of await queue.reserve({ max: items.length })) await queue.bury(job);
}

export function burying({ test, backend }) {
  test("a buried job is set aside, with its receipt ended, until it is kicked", async ({ api, queue }) => {
    const since = Date.now();
    const job = await hold(queue, "x", { priority: 5 });
    await queue.bury(job, { reason: "bad input: é\n<b>" });
    expect(await queue.reserve()).toEqual([]);
    expectProblem(await api.delete(job.url), "stale_receipt");
    const buried = await queue.job(job.id);
    expect(buried).toMatchObject({ state: "buried", priority: 5, attempts: 1 });
    expect(buried.reason).toBe(backend.keepsNotes ? "bad input: é\n<b>" : undefined);
    if (backend.keepsNotes) expectTime(buried.buriedAt, 0, since);

    await queue.kickJob(job.id);
    const again = await reserveOne(queue);
    expect(again).toMatchObject({ id: job.id, attempts: 2, priority: 5 });
    expect(again.reason).toBe(buried.reason);
    expect(again).not.toHaveProperty("buriedAt");
  });

  test("a bury may set the priority that the job has once kicked", async ({ queue }) => {
    await queue.bury(await hold(queue, "demoted"), { priority: 2000 });
    await queue.put("other");
    await queue.kick();
    expect(await drain(queue)).toEqual(["other", "demoted"]);
  });

  test("only a buried or delayed job can be kicked by id", async ({ api, queue }) => {
    const held = await hold(queue);
    const id = await queue.put("x", { delay: 3600 });
    await queue.kickJob(id);
    for (const each of [id, held.id]) expectProblem(await api.post(`${queue.jobPath(each)}/kick`), "wrong_state");
    await expectCounts(queue, { ready: 1, reserved: 1 });
  });

  test("a kick takes the oldest buried jobs up to max, else all, and never a delayed one", async ({ queue }) => {
    await putBuried(queue, numbered(5));
    await queue.put("delayed", { delay: 3600 });
    expect(await queue.kick({ max: 2 })).toBe(2);
    expect(await drain(queue)).toEqual(["0", "1"]);
    expect(await queue.kick()).toBe(3);
    expect(await queue.kick()).toBe(0);
    await expectCounts(queue, { ready: 3, delayed: 1 });
  });

  test("a kick of delayed jobs takes the soonest first, and leaves the buried", async ({ queue }) => {
    await putBuried(queue, ["buried"]);
    await queue.putBatch([7200, 3600, 9000].map((delay) => ({ body: `${delay}`, delay })));
    expect(await queue.kick({ state: "delayed", max: 1 })).toBe(1);
    expect(await drain(queue)).toEqual(["3600"]);
    expect(await queue.kick({ state: "delayed" })).toBe(2);
    await expectCounts(queue, { ready: 2, buried: 1 });
  });

  test("a kick reaches more jobs than a batch holds, and stops exactly at max", async ({ queue }) => {
    await Promise.all([1, 2].map(() => queue.putBatch(numbered(600), { delay: 3600 })));
    expect(await queue.kick({ state: "delayed", max: 1100 })).toBe(1100);
    await expectCounts(queue, { ready: 1100, delayed: 100 });
  });
}
