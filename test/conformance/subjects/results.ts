import { expect } from "vitest";
import { eventually, everyByte, expectCounts, expectProblem, FOREVER, hold, numbered, outlast } from "../checks.ts";
import { queueName } from "../policies.ts";

const kept = { keep: 600 };

export function results({ test }) {
  const result = (api, queue, id, wait) => api.get(`${queue.jobPath(id)}/result`, { query: { wait } });

  /** The API doesn't show who waits for a result, so a shorter wait that began later stands in for that. */
  async function resultDuring(api, queue, id, action) {
    const [answer] = await Promise.all([result(api, queue, id, FOREVER), result(api, queue, id, 0.1).then(action)]);
    return answer;
  }

  test("a result that came before the wait is there, with its bytes and type, as often as asked", async ({
    api,
    queue,
  }) => {
    const job = await hold(queue, "x", kept);
    await queue.complete(job, everyByte, { "content-type": "image/png" });
    for (const wait of [undefined, FOREVER]) {
      const answer = await result(api, queue, job.id, wait);
      expect(answer).toMatchObject({ status: 200, bytes: everyByte, headers: { "content-type": "image/png" } });
    }
    expect(await queue.job(job.id)).toMatchObject({ state: "completed", keep: 600 });
    await expectCounts(queue);
  });

  test("a result that comes during a wait ends it", async ({ api, queue }) => {
    const job = await hold(queue, "x", kept);
    const answer = await resultDuring(api, queue, job.id, () => queue.complete(job, "done"));
    expect(answer).toMatchObject({ status: 200, text: "done" });
  });

  test("an unfinished job answers 202, and a result that comes between waits is not missed", async ({ api, queue }) => {
    const job = await hold(queue, "x", kept);
    await queue.touch(job, { progress: 0.4 });
    const since = Date.now();
    const answer = await result(api, queue, job.id, 0.3);
    expect(Date.now() - since).toBeGreaterThanOrEqual(290);
    expect(answer).toMatchObject({ status: 202, json: { id: job.id, state: "reserved", progress: 0.4 } });
    expect(answer.text).not.toContain(job.receipt);
    await queue.complete(job, "done");
    expect(await result(api, queue, job.id, FOREVER)).toMatchObject({ status: 200, text: "done" });
  });

  test("a result that races with the start of a wait is not missed", async ({ api, queue }) => {
    for (const text of numbered(15)) {
      const job = await hold(queue, "x", kept);
      const [answer] = await Promise.all([result(api, queue, job.id, FOREVER), queue.complete(job, text)]);
      expect(answer).toMatchObject({ status: 200, text });
    }
  });

  test("a wait lasts through a retry", async ({ api, queue }) => {
    const job = await hold(queue, "x", kept);
    const answer = await resultDuring(api, queue, job.id, async () => {
      await queue.release(job);
      await queue.complete((await queue.reserve())[0], "second try");
    });
    expect(answer).toMatchObject({ status: 200, text: "second try" });
  });

  test("a plain delete leaves an empty result, and a policy can set keep", async ({ api }) => {
    const queue = api.queue(queueName("kept"));
    const job = await hold(queue);
    await queue.ack(job);
    expect(await result(api, queue, job.id)).toMatchObject({ status: 200, text: "" });
  });

  test("a burial ends the wait with its reason", async ({ api, queue }) => {
    const job = await hold(queue, "x", kept);
    const answer = await resultDuring(api, queue, job.id, () => queue.bury(job, { reason: "no such user" }));
    expectProblem(answer, "job_buried");
    expect(answer.text).toContain("no such user");
  });

  test("a last attempt that runs out ends the wait, though nobody else looks at the queue", async ({ api, queue }) => {
    const job = await hold(queue, "x", { ...kept, maxAttempts: 1 }, { ttr: 0.5 });
    expectProblem(await result(api, queue, job.id, FOREVER), "job_buried");
  });

  test.for([
    ["a cancel", (queue, id) => queue.cancel(id)],
    ["a purge", (queue) => queue.purge({ state: "ready" })],
    ["a deleted queue", (queue) => queue.remove()],
    ["a drop by maxPerKey", (queue) => queue.putBatch(["a", "b"], { key: "k" })],
  ])("%s ends the wait with 404", async ([, end], { api }) => {
    const queue = api.queue(queueName("latest"));
    const id = await queue.put("x", { ...kept, key: "k" });
    expectProblem(await resultDuring(api, queue, id, () => end(queue, id)), "job_not_found");
  });

  test("a ttl ends the wait with 404, though nobody else looks at the queue", async ({ api, queue }) => {
    const id = await queue.put("x", { ...kept, ttl: 0.5 });
    expectProblem(await result(api, queue, id, FOREVER), "job_not_found");
  });

  test("keep counts from the job's end, and then the outcome is gone", async ({ api, queue }) => {
    const job = await hold(queue, "x", { keep: 0.5 });
    await outlast(0.6);
    const since = Date.now();
    await queue.complete(job, "done");
    await eventually(async () => expectProblem(await result(api, queue, job.id), "job_not_found"));
    expect(Date.now() - since).toBeGreaterThanOrEqual(490);
    expectProblem(await api.get(queue.jobPath(job.id)), "job_not_found");
  });

  test("a completed job can't be changed", async ({ api, queue }) => {
    const job = await hold(queue, "x", kept);
    await queue.complete(job, "first");
    for (const action of [`complete?receipt=${job.receipt}`, "kick", "reservations"]) {
      expectProblem(await api.post(`${queue.jobPath(job.id)}/${action}`), "job_not_found");
    }
    expect((await result(api, queue, job.id)).text).toBe("first");
  });

  test("a job put without keep can't be followed, and leaves no result", async ({ api, queue }) => {
    const job = await hold(queue);
    expectProblem(await result(api, queue, job.id, FOREVER), "wrong_state", "keep");
    expectProblem(await api.get(`${queue.jobPath(job.id)}/events`), "wrong_state", "keep");
    await queue.complete(job, "done");
    expectProblem(await result(api, queue, job.id), "job_not_found");
    expectProblem(await api.get(`${queue.jobPath(job.id)}/events`), "job_not_found");
  });

  test("a result over the body limit is refused, and the job stays reserved", async ({ api, queue }) => {
    const { id, receipt } = await hold(queue, "x", kept);
    const body = Buffer.alloc(2 ** 20 + 1);
    expectProblem(await api.post(`${queue.jobPath(id)}/complete`, { query: { receipt }, body }), "too_large");
    await expectCounts(queue, { reserved: 1 });
  });
}
