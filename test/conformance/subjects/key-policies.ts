import { expect } from "vitest";
import { bodiesOf, eventually, expectCounts, FOREVER, numbered, reserveOne, wokenBy } from "../checks.ts";
import { queueName } from "../policies.ts";
import { delivered, keyed } from "./keys.ts";

const reserveAll = async (queue) => bodiesOf(await queue.reserve({ max: 100 })).join(" ");

export function keyPolicies({ test }) {
  test("maxPerKey drops that key's oldest, counts it, and touches no other job", async ({ api }) => {
    const queue = api.queue(queueName("latest"));
    await queue.putBatch(keyed("a1 b1 -1 -2 -3 a2 a3"));
    await queue.put("a4", { key: "a" });
    await expectCounts(queue, { ready: 6, dropped: 2 });
    expect(await delivered(queue)).toBe("a3 b1 -1 a4 -2 -3");
  });

  test("maxPerKey drops from the least urgent, which may be the new job", async ({ api }) => {
    const queue = api.queue(queueName("latest"));
    await queue.putBatch([...keyed("a1", { priority: 1 }), ...keyed("a2 a3"), ...keyed("a4", { priority: 2000 })]);
    expect(await delivered(queue)).toBe("a1 a3");
    await expectCounts(queue, { dropped: 2 });
  });

  test("a release or a kick never drops a job", async ({ api }) => {
    const queue = api.queue(queueName("latest"));
    await queue.putBatch(keyed("a1 a2"));
    const [released, buried] = await queue.reserve({ max: 2 });
    await queue.putBatch(keyed("a3 a4"));
    await queue.release(released);
    await queue.bury(buried);
    await queue.kick();
    await expectCounts(queue, { ready: 4, dropped: 0 });
  });

  test("a delayed put makes room for itself when its delay ends", async ({ api }) => {
    const queue = api.queue(queueName("latest"));
    await queue.putBatch([...keyed("a1 a2"), ...keyed("a3", { delay: 0.1 })]);
    await eventually(() => expectCounts(queue, { ready: 2, dropped: 1 }));
    expect(await delivered(queue)).toBe("a2 a3");
  });

  test("keyConcurrency bounds each key's jobs in work, and not those without a key", async ({ api }) => {
    const queue = api.queue(queueName("pairs"));
    await queue.putBatch(keyed("a1 a2 a3 b1 -1 -2 -3"));
    expect(await reserveAll(queue)).toBe("a1 b1 -1 a2 -2 -3");
    expect(await queue.reserve({ round: true })).toEqual([]);
    await expectCounts(queue, { ready: 1, reserved: 6 });
  });

  test("a job keeps its key's slot through retries and timeouts, while other keys flow", async ({ api }) => {
    const queue = api.queue(queueName("ordered"));
    const [id] = await queue.putBatch(keyed("a1 a2"));
    await queue.release(await reserveOne(queue), { delay: 3600 });
    await queue.putBatch([...keyed("a3", { priority: 0 }), ...keyed("b1")]);
    expect(await delivered(queue)).toBe("b1");
    await queue.kickJob(id);
    expect(await reserveOne(queue, { max: 9, ttr: 0.1 })).toMatchObject({ body: "a1" });
    const last = await reserveOne(queue, { max: 9, wait: FOREVER });
    expect(last).toMatchObject({ body: "a1", attempts: 3 });
    await queue.ack(last);
    expect(await delivered(queue)).toBe("a3 a2");
  });

  test.for([
    ["a delete", (queue, job) => queue.ack(job)],
    ["a bury", (queue, job) => queue.bury(job)],
    ["a cancel", (queue, job) => queue.cancel(job.id, { force: true })],
    ["a purge", (queue) => queue.purge({ state: "reserved" })],
  ])("a slot freed by %s wakes a waiter", async ([, free], { api }) => {
    const queue = api.queue(queueName("ordered"));
    await queue.putBatch(keyed("a1 a2"));
    const job = await reserveOne(queue);
    expect(await wokenBy(api, queue, () => free(queue, job))).toMatchObject([{ body: "a2" }]);
  });

  test("a slot freed by the ttl of a job awaiting its retry wakes a waiter", async ({ api }) => {
    const queue = api.queue(queueName("ordered"));
    await queue.putBatch([...keyed("a1", { ttl: 3 }), ...keyed("a2")]);
    await queue.release(await reserveOne(queue), { delay: 3600 });
    expect(await reserveOne(queue, { wait: FOREVER })).toMatchObject({ body: "a2" });
  });

  test("at keyConcurrency 1, racing workers that fail every job once finish each key in order", async ({ api }) => {
    const queue = api.queue(queueName("ordered"));
    const finished = { a: [], b: [], c: [] };
    for (const key in finished) await queue.putBatch(numbered(8), { key });
    async function work() {
      while (Object.values(finished).flat().length < 24) {
        for (const job of await queue.reserve({ wait: 0.1, max: 2 })) {
          if (job.attempts > 1) finished[job.key].push(job.body);
          await (job.attempts > 1 ? queue.ack(job) : queue.release(job));
        }
      }
    }
    await Promise.all([work(), work(), work(), work()]);
    expect(finished).toEqual({ a: numbered(8), b: numbered(8), c: numbered(8) });
  });
}
