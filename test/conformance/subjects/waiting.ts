import { expect } from "vitest";
import { bodiesOf, expectCounts, FOREVER, hold, numbered, reserveOne, untilWaiting, wokenBy } from "../checks.ts";

export function waiting({ test, has }) {
  test("a wait that runs out answers with no jobs, and not early", async ({ queue }) => {
    const since = Date.now();
    expect(await queue.reserve({ wait: 0.5 })).toEqual([]);
    expect(Date.now() - since).toBeGreaterThanOrEqual(490);
    await expectCounts(queue, { waiting: 0 });
  });

  test("a put wakes a waiter, time after time", async ({ api, queue }) => {
    for (const body of numbered(4)) {
      expect(await wokenBy(api, queue, () => queue.put(body), { max: 5 })).toMatchObject([{ body }]);
    }
    await expectCounts(queue, { reserved: 4, waiting: 0 });
  });

  test("a put through any gateway wakes a waiter on any other", async ({ api, queue }) => {
    for (const worker of api.gateways) {
      for (const producer of api.gateways) {
        const put = () => producer.queue(queue.name).put("x");
        expect(await wokenBy(api, worker.queue(queue.name), put)).toHaveLength(1);
      }
    }
  });

  test("a put that races with the start of a wait is never missed", async ({ queue }) => {
    for (const body of numbered(20)) {
      const [job] = await Promise.all([reserveOne(queue, { wait: FOREVER }), queue.put(body)]);
      expect(job.body).toBe(body);
      await queue.ack(job);
    }
  });

  test("waiters are served first come, first served, one for each job", async ({ api, queue, pinned }) => {
    const waiters = [];
    while (waiters.length < 4) {
      waiters.push(pinned.reserve({ wait: FOREVER }));
      await untilWaiting(api, queue, waiters.length);
    }
    for (const [place, waiter] of waiters.entries()) {
      await queue.put(`${place}`);
      expect(bodiesOf(await waiter)).toEqual([`${place}`]);
      await untilWaiting(api, queue, 3 - place);
    }
  });

  test("a lone worker that waits gets a batch's jobs in order", async ({ api, pinned }) => {
    for (const round of numbered(5)) {
      const bodies = numbered(3, `${round}.`);
      const jobs = await wokenBy(api, pinned, () => pinned.putBatch(bodies));
      while (jobs.length < 3) jobs.push(await reserveOne(pinned, { wait: FOREVER }));
      expect(bodiesOf(jobs)).toEqual(bodies);
    }
  });

  test("one batch wakes as many waiters as it has jobs", async ({ api, queue }) => {
    const waiters = numbered(8).map(() => queue.reserve({ wait: FOREVER }));
    await untilWaiting(api, queue, 8);
    await queue.putBatch(numbered(8));
    expect(bodiesOf((await Promise.all(waiters)).flat()).sort()).toEqual(numbered(8));
  });

  test("a waiter that leaves gives its place to the next", async ({ api, queue, pinned }) => {
    const leaving = new AbortController();
    const first = pinned.reserve({ wait: FOREVER }, { signal: leaving.signal });
    await untilWaiting(api, queue, 1);
    const second = pinned.reserve({ wait: FOREVER });
    await untilWaiting(api, queue, 2);
    leaving.abort();
    await expect(first).rejects.toThrow(/abort/);
    await untilWaiting(api, queue, 1);
    await queue.put("x");
    expect(bodiesOf(await second)).toEqual(["x"]);
  });

  test("a release wakes a waiter", async ({ api, queue }) => {
    const job = await hold(queue);
    expect(await wokenBy(api, queue, () => queue.release(job))).toMatchObject([{ body: "held" }]);
  });

  test("a reservation that runs out wakes a waiter, and not early", async ({ queue }) => {
    const since = Date.now();
    await hold(queue, "held", {}, { ttr: 0.5 });
    expect(await reserveOne(queue, { wait: FOREVER })).toMatchObject({ body: "held" });
    expect(Date.now() - since).toBeGreaterThanOrEqual(490);
  });

  test("a reservation that a touch shortened wakes a waiter", async ({ api, queue }) => {
    const job = await hold(queue);
    expect(await wokenBy(api, queue, () => queue.touch(job, { ttr: 0.1 }))).toMatchObject([{ body: "held" }]);
  });

  test("a waiter gets the job that the waiter before it let run out", async ({ api, queue }) => {
    const waiters = [1, 2].map(() => queue.reserve({ wait: FOREVER, ttr: 0.2 }));
    await untilWaiting(api, queue, 2);
    await queue.put("x");
    expect(bodiesOf((await Promise.all(waiters)).flat())).toEqual(["x", "x"]);
  });

  if (!has("delay")) return;

  test("a delay that ends wakes a waiter, though a longer one came first", async ({ api, queue }) => {
    await queue.put("much later", { delay: 3600 });
    expect(await wokenBy(api, queue, () => queue.put("soon", { delay: 0.2 }))).toMatchObject([{ body: "soon" }]);
  });

  test("a delayed release wakes a waiter", async ({ api, queue }) => {
    const job = await hold(queue);
    expect(await wokenBy(api, queue, () => queue.release(job, { delay: 0.2 }))).toMatchObject([{ id: job.id }]);
  });

  test("a kick wakes a waiter, by id or for the whole queue", async ({ api, queue }) => {
    const id = await queue.put("x", { delay: 3600 });
    const [job] = await wokenBy(api, queue, () => queue.kickJob(id));
    await queue.bury(job);
    expect(await wokenBy(api, queue, () => queue.kick())).toMatchObject([{ id, attempts: 2 }]);
  });

  test("a resume wakes a waiter", async ({ api, queue }) => {
    await queue.pause();
    await queue.put("x");
    expect(await wokenBy(api, queue, queue.resume)).toMatchObject([{ body: "x" }]);
  });

  test("a pause that ends wakes a waiter, and not early", async ({ queue }) => {
    await queue.put("x");
    const since = Date.now();
    await queue.pause({ for: 0.5 });
    await reserveOne(queue, { wait: FOREVER });
    expect(Date.now() - since).toBeGreaterThanOrEqual(490);
    await expectCounts(queue, { reserved: 1, paused: false });
  });
}
