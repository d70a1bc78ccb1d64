import { expect } from "vitest";
import { eventually, expectCounts, expectTime, FOREVER, hold, numbered, reserveOne } from "../checks.ts";
import { queueName } from "../policies.ts";

/** Fails the job once more, without waiting for its backoff, and resolves with the job as that leaves it. */
async function fail(api, queue, id) {
  const { json } = await api.post(`${queue.jobPath(id)}/reservations`);
  await queue.release(json.jobs[0]);
  return queue.job(id);
}

export function retries({ test, has, backend }) {
  if (!has("retries")) {
    test("with no count of attempts there is no backoff", async ({ queue }) => {
      await queue.put("x");
      for (const _ of numbered(4)) await queue.release(await reserveOne(queue));
      await expectCounts(queue, { ready: 1 });
    });
    return;
  }

  test("the backoff is nothing after the first attempt, then 1 s doubling to 600 s", async ({ api, queue }) => {
    const id = await queue.put("x");
    expect((await fail(api, queue, id)).state).toBe("ready");
    const second = await reserveOne(queue);
    const released = Date.now();
    await queue.release(second);
    const third = await reserveOne(queue, { wait: FOREVER });
    expect(Date.now() - released).toBeGreaterThanOrEqual(990);
    await queue.release(third, { delay: 0 });
    await queue.release(await reserveOne(queue), { delay: 0 });
    for (const seconds of [8, 16, 32, 64, 128, 256, 512, 600, 600]) {
      const since = Date.now();
      expectTime((await fail(api, queue, id)).readyAt, seconds, since);
    }
  });

  test("a policy sets another backoff", async ({ api }) => {
    const queue = api.queue(queueName("backoff"));
    const id = await queue.put("x");
    for (const seconds of [100, 200, 300, 300]) {
      const since = Date.now();
      expectTime((await fail(api, queue, id)).readyAt, seconds, since);
    }
  });

  test("jitter spreads the retries of jobs that failed together", async ({ api }) => {
    const queue = api.queue(queueName("jitter"));
    const jobs = await Promise.all((await queue.putBatch(numbered(12))).map((id) => fail(api, queue, id)));
    const seconds = jobs.map(({ readyAt }) => (Date.parse(readyAt) - Date.now()) / 1000);
    expect(Math.min(...seconds)).toBeGreaterThan(440);
    expect(Math.max(...seconds)).toBeLessThan(1502);
    expect(Math.max(...seconds) - Math.min(...seconds)).toBeGreaterThan(60);
  });

  test("a reservation that runs out gets no backoff", async ({ api }) => {
    const queue = api.queue(queueName("backoff"));
    await hold(queue, "x", {}, { ttr: 0.1 });
    expect(await reserveOne(queue, { wait: FOREVER })).toMatchObject({ attempts: 2 });
  });

  test("a release at maxAttempts buries the job, and a kick gives it a fresh allowance", async ({ api }) => {
    const queue = api.queue(queueName("twice"));
    const id = await queue.put("x");
    for (const attempts of [2, 4]) {
      await queue.release(await reserveOne(queue), { delay: 0 });
      await queue.release(await reserveOne(queue), attempts === 2 ? { reason: "no such user" } : {});
      const job = await queue.job(id);
      expect(job).toMatchObject({ state: "buried", attempts });
      if (backend.keepsNotes) expect(job.reason).toBe(attempts === 2 ? "no such user" : "out of attempts");
      expect(await queue.kick()).toBe(1);
    }
  });

  test("a reservation that runs out at maxAttempts buries the job, and a late delete still ends it", async ({
    api,
  }) => {
    const queue = api.queue(queueName("twice"));
    await hold(queue, "x", {}, { ttr: 0.1 });
    const last = await reserveOne(queue, { wait: FOREVER, ttr: 0.1 });
    await eventually(() => expectCounts(queue, { buried: 1 }));
    expect(await queue.reserve()).toEqual([]);
    if (backend.keepsNotes) expect((await queue.job(last.id)).reason).toBe("out of attempts: its reservation ran out");
    await queue.ack(last);
    await expectCounts(queue);
  });

  if (!has("maxAttempts")) return;

  test.for([1, 3])("maxAttempts=%d on a put beats the policy", async (maxAttempts, { api }) => {
    const queue = api.queue(queueName("twice"));
    await queue.put("x", { maxAttempts });
    for (const _ of numbered(maxAttempts)) await queue.release(await reserveOne(queue), { delay: 0 });
    await expectCounts(queue, { buried: 1 });
  });
}
