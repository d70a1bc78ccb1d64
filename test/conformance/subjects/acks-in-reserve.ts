import { expect } from "vitest";
import { bodiesOf, eventually, expectCounts, expectProblem, FOREVER, hold, numbered, untilWaiting } from "../checks.ts";
import { queueName } from "../policies.ts";

const item = ({ queue, id, receipt }, fields) => ({ queue, id, receipt, ...fields });
const done = { status: 204 };
const reserveWith = (api, queue, acks, options) =>
  api.post(`${queue.path}/reservations`, { json: { acks }, ...options });

export function acksInReserve({ test, has }) {
  test("a worker is one loop around one request", async ({ api, queue }) => {
    await queue.putBatch(numbered(7));
    const seen = [];
    let jobs = [];
    do {
      const { json } = await reserveWith(
        api,
        queue,
        jobs.map((job) => item(job)),
        { query: { max: 2 } },
      );
      expect(json.results).toEqual(jobs.map(() => done));
      ({ jobs } = json);
      seen.push(...bodiesOf(jobs));
    } while (jobs.length > 0);
    expect(seen).toEqual(numbered(7));
    await expectCounts(queue);
  });

  test("acks are settled first, so the reserve gets the job that they release", async ({ api, queue }) => {
    const job = await hold(queue);
    const { json } = await reserveWith(api, queue, [item(job, { action: "release" })]);
    expect(json).toMatchObject({ results: [done], jobs: [{ body: "held" }] });
  });

  test("acks of any queue are settled before the wait, and a refused one stops nothing", async ({ api, queue }) => {
    const other = api.queue(`${queue.name}-2`);
    const [good, stale] = [await hold(other), await hold(other)];
    const json = { acks: [item(good), item(stale, { receipt: "made-up" })] };
    const answer = api.post("/v1/reservations", { json, query: { queue: queue.name, wait: FOREVER } });
    await untilWaiting(api, queue, 1);
    await eventually(() => expectCounts(other, { reserved: 1 }));
    await queue.put("next");
    expect((await answer).json).toMatchObject({ results: [done, { code: "stale_receipt" }], jobs: [{ body: "next" }] });
  });

  test("a reserve that is refused settles nothing and takes nothing", async ({ api, queue }) => {
    const job = await hold(queue);
    await queue.put("ready");
    const raw = { headers: { accept: "application/octet-stream" } };
    expectProblem(await reserveWith(api, queue, [item(job)], raw), "invalid_request", "acks");
    expectProblem(await reserveWith(api, queue, [item(job), { id: "1" }]), "invalid_request", "acks[1]");
    expectProblem(await reserveWith(api, queue, Array(1001).fill(item(job))), "too_large", "1000");
    expectProblem(await api.post(`${queue.path}/reservations`, { json: { wait: 1 } }), "invalid_request", "wait");
    if (!has("round")) {
      expectProblem(await reserveWith(api, queue, [item(job)], { query: { round: true } }), "unsupported");
    }
    await expectCounts(queue, { ready: 1, reserved: 1 });
  });

  if (!has("keyConcurrency")) return;

  test.for(["ordered", "narrow"])(
    "the place that an ack frees (%s) is taken by the same request",
    async (rule, { api }) => {
      const queue = api.queue(queueName(rule));
      await queue.putBatch(numbered(3), { key: "k" });
      const held = await queue.reserve({ max: 3 });
      const { json } = await reserveWith(api, queue, [item(held[0])], { query: { max: 3 } });
      expect(bodiesOf(json.jobs)).toEqual([String(held.length)]);
    },
  );
}
