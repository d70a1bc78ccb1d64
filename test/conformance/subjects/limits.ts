import { expect } from "vitest";
import { bodiesOf, drain, expectCounts, FOREVER, numbered, reserveOne, wokenBy } from "../checks.ts";
import { queueName } from "../policies.ts";

export function limits({ test }) {
  test("concurrency holds jobs back, says so, and gives a freed place to a waiter", async ({ api }) => {
    const queue = api.queue(queueName("narrow"));
    await queue.putBatch(numbered(3));
    expect(await queue.counts()).not.toHaveProperty("throttled");
    const held = (await Promise.all(numbered(6).map(() => queue.reserve({ max: 10 })))).flat();
    expect(bodiesOf(held).toSorted()).toEqual(["0", "1"]);
    await expectCounts(queue, { ready: 1, reserved: 2, throttled: true, heldBy: "concurrency" });
    expect(bodiesOf(await wokenBy(api, queue, () => queue.ack(held[0])))).toEqual(["2"]);
    expect(await queue.counts()).not.toHaveProperty("throttled");
  });

  test("the place of a worker that died is free when its reservation ends", async ({ api }) => {
    const queue = api.queue(queueName("narrow"));
    await queue.putBatch(numbered(3));
    await queue.reserve();
    await queue.reserve({ ttr: 0.2 });
    expect(bodiesOf(await queue.reserve({ wait: FOREVER, max: 10 }))).toEqual(["1"]);
  });

  test("a rate spreads jobs evenly and in order, however often workers ask", async ({ api }) => {
    const queue = api.queue(queueName("paced"));
    await queue.putBatch(numbered(6));
    const jobs = [];
    while (jobs.length < 6) jobs.push(...(await queue.reserve({ max: 100, wait: jobs.length % 2 ? 0.02 : FOREVER })));
    expect(bodiesOf(jobs)).toEqual(numbered(6));
    const times = jobs.map(({ reservedUntil }) => Date.parse(reservedUntil));
    // No second has more than four, by the store's clock.
    for (const first of [0, 1]) expect(times[first + 4] - times[first]).toBeGreaterThanOrEqual(1000);
  });

  test("an empty answer spends none of a burst, and a lifted rate wakes a waiter", async ({ api }) => {
    const queue = api.queue(queueName("hourly"));
    for (const _ of numbered(4)) await queue.reserve({ max: 100 });
    await queue.putBatch(numbered(4));
    expect(await drain(queue)).toEqual(numbered(3));
    await expectCounts(queue, { ready: 1, throttled: true, heldBy: "rate" });
    const lift = () => api.request("PUT", `${queue.path}/policy`, { json: { rate: false } });
    expect(bodiesOf(await wokenBy(api, queue, lift))).toEqual(["3"]);
  });

  test("a key at its keyRate holds up neither another key nor jobs without one", async ({ api }) => {
    const queue = api.queue(queueName("fair"));
    await queue.putBatch(["a1", "a2"], { key: "a" });
    await queue.ack(await reserveOne(queue, { max: 10 }));
    await expectCounts(queue, { ready: 1, throttled: true, heldBy: "keyRate" });
    await queue.putBatch([{ body: "b1", key: "b" }, { body: "b2", key: "b" }, "x", "y"]);
    expect(await drain(queue)).toEqual(["b1", "x", "y"]);
  });
}
