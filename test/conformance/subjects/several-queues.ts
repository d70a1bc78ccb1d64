import { expect } from "vitest";
import { bodiesOf, expectCounts, expectProblem, FOREVER, numbered, untilWaiting } from "../checks.ts";

const siblings = (api, queue, count) => numbered(count, `${queue.name}-`).map(api.queue);

export async function reserveFrom(api, queues, query = {}) {
  const answer = await api.post("/v1/reservations", { query: { queue: queues.map(({ name }) => name), ...query } });
  expect(answer.status, answer.text).toBe(200);
  return answer.json.jobs;
}

export function severalQueues({ test }) {
  test("earlier queues are preferred, and max is filled from the later ones", async ({ api, queue }) => {
    const [a, empty, b] = siblings(api, queue, 3);
    await b.putBatch(numbered(3, "b"));
    await a.putBatch(numbered(3, "a"));
    expect(bodiesOf(await reserveFrom(api, [a, empty, b]))).toEqual(["a0"]);
    expect(bodiesOf(await reserveFrom(api, [a, empty, b], { order: "listed" }))).toEqual(["a1"]);
    expect(await reserveFrom(api, [a, empty, b], { max: 3 })).toMatchObject([
      { queue: a.name, body: "a2" },
      { queue: b.name, body: "b0" },
      { queue: b.name, body: "b1" },
    ]);
    await expectCounts(b, { ready: 1, reserved: 2 });
  });

  test("with order=turns a full queue starves no other", async ({ api, queue }) => {
    const queues = siblings(api, queue, 3);
    await Promise.all(queues.map((each) => each.putBatch(numbered(6))));
    for (let taken = 0; taken < 6; taken++) await reserveFrom(api.gateways[0], queues, { order: "turns" });
    for (const each of queues) await expectCounts(each, { ready: 4, reserved: 2 });
  });

  test("a put to any of its queues wakes a waiter, which then leaves them all", async ({ api, queue }) => {
    const queues = siblings(api, queue, 3);
    for (const target of queues) {
      const waiter = reserveFrom(api, queues, { wait: FOREVER });
      for (const each of queues) await untilWaiting(api, each, 1);
      await target.put("x");
      expect(await waiter).toMatchObject([{ queue: target.name }]);
      for (const each of queues) await untilWaiting(api, each, 0);
    }
  });

  test("a waiter woken by two queues at once takes one job and strands none", async ({ api, queue }) => {
    const queues = siblings(api, queue, 2);
    const waiter = reserveFrom(api, queues, { wait: FOREVER });
    await untilWaiting(api, queues[1], 1);
    await Promise.all(queues.map((each) => each.put(each.name)));
    const jobs = [...(await waiter), ...(await reserveFrom(api, queues, { wait: FOREVER }))];
    expect(bodiesOf(jobs).sort()).toEqual(queues.map(({ name }) => name));
  });

  test("a reserve names 1 to 100 queues", async ({ api, queue }) => {
    const queues = siblings(api, queue, 101);
    await queues[99].put("x");
    for (const named of [[], queues]) {
      const answer = await api.post("/v1/reservations", { query: { queue: named.map(({ name }) => name) } });
      expectProblem(answer, "invalid_request", "queue");
    }
    expect(await reserveFrom(api, queues.slice(0, 100))).toMatchObject([{ queue: queues[99].name }]);
  });
}
