import { expect, test } from "vitest";
import { ask, newJob } from "../support/driver.ts";
import { setUp, textsOf } from "./fixture.ts";

test("a reservation can be shorter than the job's own time, and then be acknowledged late", async () => {
  const work = (await setUp()).tube();
  await work.put("job");
  const [job] = await work.reserve({ ttrMs: 20 });
  await work.reaches({ ready: 1 });
  expect(work.effects).toEqual(["timedOut"]);
  expect(await work.settle(job, "touch")).toBe("stale_receipt");
  expect(await work.settle(job, "delete")).toBe("done");
  expect(await work.settle(job, "delete")).toBe("job_not_found");
});

test("a reservation can be longer than the job's own time, and holds up no other reserve", async () => {
  const work = (await setUp()).tube();
  const id = await work.put("slow", { ttrMs: 3000 });
  const [job] = await work.reserve({ ttrMs: 60_000 });
  await expect.poll(async () => (await work.queue.byId.get(id)).stats.age).toBeGreaterThan(3);
  expect(await work.queue.byId.get(id)).toMatchObject({ state: "reserved", stats: { timeouts: 0 } });

  await work.put("always in its last second", { ttrMs: 1000 });
  expect(await work.reserve({ max: 5, ttrMs: 60_000 })).toHaveLength(1);
  expect(await work.reserve()).toEqual([]);
  expect(await work.settle(job, "delete")).toBe("done");
});

test("an old receipt does nothing to a newer reservation on the same connection", async () => {
  const work = (await setUp()).tube();
  await work.put("job");
  const [old] = await work.reserve({ ttrMs: 1 });
  await work.reaches({ ready: 1 });
  const [current] = await work.reserve();
  for (const action of ["delete", "release", "bury", "touch"]) {
    expect(await work.settle(old, action)).toBe("stale_receipt");
  }
  expect(await work.settle(current, "delete")).toBe("done");
});

test.for(["release", "bury"])("a %s ends the receipt, and keeps the job's priority", async (action) => {
  const work = (await setUp()).tube("work", { maxAttempts: action === "bury" ? 1 : 0 });
  const id = await work.put("job", { priority: 7 });
  const [job] = await work.reserve();
  const results = await work.queue.settle([action, "delete"].map((each) => ({ ...job, action: each })));
  expect(results).toMatchObject([undefined, { code: "stale_receipt" }]);
  expect(await work.queue.byId.get(id)).toMatchObject({ priority: 7 });
});

test("a job can be acknowledged after its gateway has restarted", async () => {
  const { tube, backend, open } = await setUp();
  await tube().put("job");
  const [job] = await tube().reserve();
  expect(backend.holderOf(job.receipt)).toBe("a");
  const successor = (await open({ gatewayId: "b" })).tube();
  expect(await successor.settle(job, "delete")).toBe("job_reserved");
  await backend.close();
  await successor.reaches({ ready: 1 });
  expect(await successor.settle(job, "delete")).toBe("done");
});

test("a receipt can't reach the job that has its id in the server's next run", async () => {
  const { tube, server } = await setUp();
  const work = tube();
  await work.put("first run");
  const [old] = await work.reserve();
  await server.stop();
  await server.start();
  await work.reaches({ reserved: 0 });
  expect(await work.put("second run")).toBe(old.id);
  await work.reserve({ ttrMs: 1 });
  await work.reaches({ ready: 1 });
  expect(await work.settle(old, "delete")).toBe("stale_receipt");
});

test("an id or receipt reaches only its own job, in its own tube", async () => {
  const { tube } = await setUp();
  const [work, other] = [tube(), tube("other")];
  for (const body of ["a", "b"]) await work.put(body);
  const [a, b] = await work.reserve({ max: 2 });
  expect(await work.settle({ id: a.id, receipt: b.receipt }, "delete")).toBe("stale_receipt");
  for (const [where, id] of [
    [other, a.id],
    [work, `0${a.id}`],
    [work, "9".repeat(30)],
    [work, "x"],
  ]) {
    expect(await where.settle({ ...a, id }, "delete")).toBe("job_not_found");
    for (const action of ["get", "reserve", "kick", "cancel"]) {
      await expect(where.queue.byId[action](id, true)).rejects.toMatchObject({ code: "job_not_found" });
    }
  }
  expect(await work.queue.counts()).toMatchObject({ reserved: 2 });
});

test("a job that was never delivered is not charged an attempt", async () => {
  const work = (await setUp()).tube("work", { maxAttempts: 2 });
  await work.put("job");
  for (let time = 0; time < 3; time++) await work.settle((await work.reserve())[0], "unreserve");
  const [job] = await work.reserve();
  expect(job.attempts).toBe(1);
  await work.settle(job, "release");
  expect(await work.queue.counts()).toMatchObject({ ready: 1, buried: 0 });
});

test("jobs whose answer was lost are not charged an attempt, and one that a worker had is", async () => {
  const { tube, proxy, native } = await setUp();
  const [work, observer] = [tube(), await native()];
  for (const body of ["delivered", "lost", "lost"]) await work.put(body);
  await work.reserve();
  proxy.stall("replies");
  const lost = work.reserve({ max: 9 });
  await expect.poll(() => observer.tubeStats("work")).toMatchObject({ "current-jobs-reserved": 3 });
  proxy.cut();
  proxy.resume();
  await expect(lost).rejects.toMatchObject({ code: "outcome_unknown" });
  await work.reaches({ ready: 3 });
  expect((await work.reserve({ max: 9 })).map(({ attempts }) => attempts)).toEqual([2, 1, 1]);
});

test("a job whose reservation ended before it was known to be undelivered is not charged either", async () => {
  const { tube, proxy } = await setUp();
  await tube().put("job");
  const [job] = await tube().reserve();
  proxy.cut();
  await tube().reaches({ ready: 1 });
  expect(await tube().settle(job, "unreserve")).toBe("done");
  expect(await tube().reserve()).toMatchObject([{ attempts: 1 }]);
});

test("a reserve by id that reached nobody leaves a delayed or buried job as it was", async () => {
  const work = (await setUp()).tube();
  const buried = await work.put("buried");
  await work.settle((await work.reserve())[0], "bury");
  const delayed = await work.put("delayed", { delayMs: 3_600_000 });
  const { byId } = work.queue;
  const { readyAt } = await byId.get(delayed);
  for (const id of [buried, delayed]) await work.settle(await byId.reserve(id), "unreserve");
  expect(await byId.get(buried)).toMatchObject({ state: "buried", attempts: 1 });
  const after = await byId.get(delayed);
  expect(after).toMatchObject({ state: "delayed", attempts: 0 });
  expect(Math.abs(after.readyAt - readyAt)).toBeLessThan(3000);
});

test("another gateway's reserves that reached nobody never bury a job unseen", async () => {
  const { tube, open } = await setUp();
  await tube().put("job");
  await tube().settle((await tube().reserve())[0], "unreserve");
  expect(await (await open({ gatewayId: "b" })).tube("work", { maxAttempts: 1 }).reserve()).toHaveLength(1);
});

test("a job that the server timed out is buried at the next reserve, and a kick gives it more attempts", async () => {
  const { tube, native } = await setUp();
  const work = tube("work", { maxAttempts: 1 });
  const id = await work.put("spent", { ttrMs: 1000 });
  const worker = await native();
  await worker.reserve(["work"], 1);
  await expect.poll(() => worker.jobStats(id)).toMatchObject({ timeouts: 1 });
  await work.put("next");
  expect(textsOf(await work.reserve())).toEqual(["next"]);
  expect(work.effects).toEqual(["buried"]);
  await work.queue.byId.kick(id);
  expect(await work.reserve()).toMatchObject([{ id, attempts: 2 }]);
});

test("a job whose time ran out before the gateway heard of it is not handed out", async () => {
  const { tube, native, proxy } = await setUp();
  const [work, rival] = [tube(), await native()];
  await work.reserve();
  const id = await work.put("job", { ttrMs: 1000 });
  proxy.stall("replies");
  const reserving = work.reserve();
  await expect.poll(() => rival.jobStats(id)).toMatchObject({ reserves: 1 });
  // beanstalkd now and then misses a timeout on a silent connection, so the gateway's is kept busy.
  const noise = setInterval(
    () =>
      tube("other")
        .reserve()
        .catch(() => {}),
    100,
  );
  await rival.reserve(["work"], 1, 20).finally(() => clearInterval(noise));
  const keeping = setInterval(() => rival.ask(`touch ${id}`).catch(() => {}), 100);
  proxy.resume();
  const jobs = await reserving.finally(() => clearInterval(keeping));
  expect(jobs).toEqual([]);
});

test("asks are filled in order up to their bytes, and what doesn't fit keeps its place", async () => {
  const work = (await setUp()).tube();
  await work.queue.put([["aaaa", "bb", "ccc", "ddddd", "e"].map((body) => newJob(body))]);
  const { jobs } = await work.queue.reserve([ask({ max: 9, maxBytes: 1 }), ask({ max: 9, maxBytes: 6 })]);
  expect(jobs.map(textsOf)).toEqual([["aaaa"], ["bb", "ccc"]]);
  expect(await work.reserve({ max: 9 })).toMatchObject([
    { id: "4", attempts: 1 },
    { id: "5", attempts: 1 },
  ]);
});

test("thousands of jobs are held on a bounded number of connections, and a drain waits for them", async () => {
  const { tube, proxy, backend } = await setUp({ connections: 8 });
  const work = tube();
  await work.queue.put([Array.from({ length: 3000 }, () => newJob("job"))]);
  const jobs = (await Promise.all([1, 2, 3].map(() => work.reserve({ max: 1000 })))).flat();
  expect(new Set(jobs.map(({ id }) => id)).size).toBe(3000);
  expect(proxy.connections).toBeLessThanOrEqual(8);

  const drained = backend.drain(60_000).then(() => work.queue.counts());
  await work.queue.counts();
  await work.queue.settle(jobs.map((job) => ({ ...job, action: "delete" })));
  expect(await drained).toMatchObject({ ready: 0, reserved: 0 });
});

test("a drain waits for the job of a reserve that was on its way", async () => {
  const { tube, backend } = await setUp();
  await tube().put("job");
  const reserving = tube().reserve();
  const drained = backend.drain(60_000).then(() => tube().queue.counts());
  const [job] = await reserving;
  await tube().reaches({ reserved: 1 });
  await tube().settle(job, "delete");
  expect(await drained).toMatchObject({ ready: 0, reserved: 0 });
});
