import { expect, test } from "vitest";
import { ask, newJob } from "../support/driver.ts";
import { until } from "../support/servers.ts";
import { bodiesOf, openOnRedis, problem } from "./subject.ts";

// Like jobs that lie side by side are handled as one. Each must still behave as if it were alone.

async function openWithJobs(bodies) {
  const subject = await openOnRedis();
  await subject.queue.put([bodies.map((body) => newJob(body))]);
  return subject;
}

const codesOf = (results) => results.map((result) => result?.code);

test("acknowledging a batch answers for each job, whatever became of its neighbours", async () => {
  const { queue, take, settle } = await openWithJobs([..."abcdefgh"]);
  const jobs = await take(8);
  await settle([jobs[1]], "release");
  await queue.byId.cancel(jobs[3].id, true);
  await settle([jobs[5]], "touch", { progress: 0.5 });

  expect(codesOf(await settle([...jobs.slice(0, 7), jobs[6]]))).toEqual([
    undefined,
    "stale_receipt",
    undefined,
    "job_not_found",
    undefined,
    undefined,
    undefined,
    "job_not_found",
  ]);
  expect(await queue.counts()).toMatchObject({ ready: 1, reserved: 1 });
  expect(bodiesOf(await take(8))).toEqual(["b"]);
});

test("more like jobs than one command can hold are put and acknowledged in one call each", async () => {
  const bodies = Array.from({ length: 9000 }, (_, index) => `${index}`);
  const { queue, take, settle } = await openWithJobs(bodies);
  const jobs = [];
  while (jobs.length < bodies.length) jobs.push(...(await take(1000)));
  expect(bodiesOf(jobs)).toEqual(bodies);
  expect((await settle(jobs)).filter(Boolean)).toEqual([]);
  expect(await queue.counts()).toMatchObject({ ready: 0, reserved: 0 });
});

test("a receipt is no good for the job that was reserved beside it", async () => {
  const { take, settle } = await openWithJobs([..."abc"]);
  const [a, b, c] = await take(3);
  expect(await settle([a, { ...b, receipt: a.receipt }, c])).toMatchObject([
    undefined,
    problem("stale_receipt"),
    undefined,
  ]);
});

test("a batch whose reservation ran out can still be acknowledged", async () => {
  const { queue, take, settle } = await openWithJobs([..."abcde"]);
  const jobs = await take(4, { ttrMs: 1 });
  await until(async () => (await queue.counts()).ready === 5);
  expect(codesOf(await settle(jobs.slice(1)))).toEqual([undefined, undefined, undefined]);
  expect(bodiesOf(await take(5))).toEqual(["a", "e"]);
});

test("an ask's limit of bytes ends it in the middle of a batch", async () => {
  const { take } = await openWithJobs(["1", "22", "333", "4444", "5"]);
  expect(bodiesOf(await take(5, { maxBytes: 6 }))).toEqual(["1", "22", "333"]);
  expect(bodiesOf(await take(5, { maxBytes: 1 }))).toEqual(["4444"]);
  expect(bodiesOf(await take(5))).toEqual(["5"]);
});

test("callers who are sent as one each get their own jobs, and the last one learns what is due", async () => {
  const { queue } = await openOnRedis();
  const groups = [[newJob("a")], [newJob("b", { meta: '{"m":"1"}' }), newJob("c", { contentType: "text/c" })]];
  const [[a], [b, c]] = await queue.put([...groups, [newJob("later", { delayMs: 60_000 })]]);
  const { jobs, nextDueMs } = await queue.reserve([ask(), ask(), ask(), ask()]);
  expect(jobs).toMatchObject([
    [{ id: a.id, meta: "", contentType: "" }],
    [{ id: b.id, meta: '{"m":"1"}', contentType: "" }],
    [{ id: c.id, meta: "", contentType: "text/c" }],
    [],
  ]);
  expect(nextDueMs).toBeGreaterThan(0);
  expect(nextDueMs).toBeLessThanOrEqual(60_000);
});

test("of a batch under one idempotency key, each job is by itself a repeat, a conflict or new", async () => {
  const { queue, take } = await openOnRedis();
  const jobAt = (position, digest = position) =>
    newJob(`${position}`, { idempotency: { key: "batch", position, digest, windowMs: 60_000 } });
  const [[, second, third]] = await queue.put([[jobAt(0), jobAt(1), jobAt(2), jobAt(3)]]);
  expect(await queue.put([[jobAt(1), jobAt(2)], [jobAt(3, 9)], [jobAt(4)]])).toMatchObject([
    [
      { id: second.id, duplicate: true },
      { id: third.id, duplicate: true },
    ],
    problem("idempotency_conflict"),
    [{ duplicate: false }],
  ]);
  expect(bodiesOf(await take(9))).toEqual([..."01234"]);
});

test("a repeat doesn't let a later call overtake the callers who share its own", async () => {
  const { queue, take } = await openOnRedis();
  const batch = [0, 1].map((position) =>
    newJob("k", { idempotency: { key: "k", position, digest: 1, windowMs: 60_000 } }),
  );
  await queue.put([batch]);
  await Promise.all([queue.put([batch, [newJob("a")]]), queue.put([[newJob("b")]])]);
  expect(bodiesOf(await take(9))).toEqual([..."kkab"]);
});

test("callers who are left out of a call that is full of bytes are told to ask again at once", async () => {
  const { queue } = await openWithJobs(Array(5).fill("x".repeat(5 * 2 ** 20)));
  const { jobs, nextDueMs } = await queue.reserve(Array(5).fill(ask()));
  expect(jobs.map((list) => list.length)).toEqual([1, 1, 1, 0, 0]);
  expect(nextDueMs).toBe(0);
});
