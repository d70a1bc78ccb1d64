import { once } from "node:events";
import { connect } from "node:net";
import { expect, test } from "vitest";
import { ask, newJob, rules } from "../support/driver.ts";
import { anyServerUrl, bodies, freshName, numbered, openQueue, ownServer } from "./setup.ts";

async function purge(queue, before?, betweenSlices = async () => {}) {
  let deleted = 0;
  let cursor: string | undefined;
  do {
    const { count, next } = await queue.sweep({ action: "purge", state: "ready", cursor, before });
    await betweenSlices();
    deleted += count;
    cursor = next;
  } while (cursor);
  return deleted;
}

test("a batch comes out in order, and keeps its order when it is released", async () => {
  const { put, reserve, settle, queue } = await openQueue(await anyServerUrl());
  await put(...numbered(30));
  const jobs = await reserve({ max: 20 });
  expect(bodies(jobs)).toEqual(numbered(20));
  expect(await queue.counts()).toMatchObject({ ready: 10, reserved: 20 });
  await settle("release", ...jobs);
  expect(bodies(await reserve({ max: 100 }))).toEqual(numbered(30));
});

test("the first asks get the jobs when there are too few for all", async () => {
  const { put, queue } = await openQueue(await anyServerUrl());
  await put(...numbered(5));
  const { jobs } = await queue.reserve(Array.from({ length: 9 }, () => ask()));
  expect(jobs.map((list) => list.length)).toEqual([1, 1, 1, 1, 1, 0, 0, 0, 0]);
});

test("the job that would take an ask past its bytes stays next in line", async () => {
  const { put, queue } = await openQueue(await anyServerUrl());
  await put("aaaa", "bbbb", "cccc", "dddd");
  const { jobs } = await queue.reserve([ask({ max: 9, maxBytes: 9 }), ask({ max: 9, maxBytes: 1 })]);
  expect(jobs.map(bodies)).toEqual([["aaaa", "bbbb"], ["cccc"]]);
  expect(await queue.counts()).toMatchObject({ ready: 1, reserved: 3 });
});

test("a busy gateway doesn't cut a batch short", async () => {
  const stall = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 250);
  const { url } = await ownServer({ onCommand: (line) => line.endsWith("/open") && stall() });
  const { put, reserve } = await openQueue(url, { timeoutMs: 2000 });
  await put(...numbered(6));
  expect(await reserve({ max: 6 })).toHaveLength(6);
});

test("workers hold jobs of several queues at once", async () => {
  const { backend, put, reserve } = await openQueue(await anyServerUrl());
  const other = backend.queue(freshName(), rules(), () => {});
  await Promise.all([put("one"), other.put([[newJob("other")]])]);
  expect(bodies([...(await reserve()), ...(await other.reserve([ask()])).jobs[0]])).toEqual(["one", "other"]);
});

test("a reservation that runs out wakes a watch, and its receipt can't delete the job", async () => {
  const { put, reserve, settle, woken, effects, queue } = await openQueue(await anyServerUrl());
  await put("job");
  const [first] = await reserve({ ttrMs: 50 });
  await woken();
  const [second] = await reserve();
  expect(effects).toEqual([["timedOut", 1]]);
  expect(await settle("delete", first, { ...second, receipt: first.receipt })).toMatchObject([
    { code: "stale_receipt" },
    { code: "stale_receipt" },
  ]);
  expect(await settle("delete", second, second)).toMatchObject([undefined, { code: "job_not_found" }]);
  expect(await settle("delete", second)).toMatchObject([{ code: "job_not_found" }]);
  expect(await queue.counts()).toMatchObject({ ready: 0, reserved: 0 });
});

test("a purge counts what it removes, and spares a job that a worker releases afterwards", async () => {
  const { put, reserve, settle, queue } = await openQueue(await anyServerUrl());
  await put(...numbered(251));
  const held = await reserve();
  expect(await purge(queue)).toBe(250);
  await queue.sweep({ action: "forget" });
  await settle("release", ...held);
  expect(bodies(await reserve({ max: 9 }))).toEqual(["job 0"]);
});

test("a purge of reserved jobs confirms what this gateway holds of that queue, and nothing else", async () => {
  const { backend, put, reserve, settle, queue } = await openQueue(await anyServerUrl());
  const other = backend.queue(freshName(), rules(), () => {});
  await Promise.all([put(...numbered(3)), other.put([[newJob("other")]])]);
  const [held] = await Promise.all([reserve({ max: 2 }), other.reserve([ask()])]);
  expect(await queue.sweep({ action: "purge", state: "reserved" })).toEqual({ count: 2 });
  expect(await settle("release", ...held)).toMatchObject([{ code: "job_not_found" }, { code: "job_not_found" }]);
  expect(await queue.counts()).toMatchObject({ ready: 1, reserved: 0 });
  expect(await other.counts()).toMatchObject({ reserved: 1 });
});

test("a purge spares the jobs that are put after it began, though workers take older ones meanwhile", async () => {
  const url = await anyServerUrl();
  const { put, reserve, settle, queue } = await openQueue(url);
  await put(...numbered(500));
  const before = await queue.mark();
  let [newer, taken] = [0, 0];
  const purged = await purge(queue, before, async () => {
    newer += (await put("newer", "newer")).length;
    if (taken < 30) taken += (await settle("delete", ...(await reserve({ max: 3 })))).length;
  });
  expect(purged + taken).toBe(500);
  expect(await queue.counts()).toMatchObject({ ready: newer, reserved: 0 });
});

test("a purge spares another client's newer jobs, and a job that was reserved after it began", async () => {
  const { url } = await ownServer();
  const { put, reserve, queue, name } = await openQueue(url);
  await put("old", "old", "old");
  const before = await queue.mark();
  await reserve();
  await (await openQueue(url, {}, name)).put("newer");
  expect(await purge(queue, before)).toBe(2);
  expect(await queue.sweep({ action: "purge", state: "reserved", before })).toEqual({ count: 0 });
  expect(bodies(await reserve({ max: 9 }))).toEqual(["newer"]);
});

test("a job stays reserved beyond the server's clientTimeout", async () => {
  const { url } = await ownServer({ clientTimeoutMs: 3500 });
  const { put, reserve, settle } = await openQueue(url);
  await put("job");
  const jobs = await reserve();
  // A connection that is as old and says nothing shows when the time has passed.
  await once(connect(Number(new URL(url).port), "127.0.0.1").resume(), "close");
  expect(await settle("delete", ...jobs)).toEqual([undefined]);
});

test("queues named like another's counters are counted and listed as themselves", async () => {
  const { backend, name } = await openQueue(await anyServerUrl());
  const names = [name, `${name}_open`, `${name}_total`];
  const queues = names.map((each) => backend.queue(each, rules(), () => {}));
  for (const [index, queue] of queues.entries()) await queue.put([numbered(index + 1).map((body) => newJob(body))]);
  await queues[1].reserve([ask()]);
  expect(await Promise.all(queues.map((queue) => queue.counts()))).toMatchObject([
    { ready: 1, reserved: 0 },
    { ready: 1, reserved: 1 },
    { ready: 3, reserved: 0 },
  ]);
  const listed = await backend.list({ limit: 1000, cursor: name.slice(0, -1) });
  expect(listed.filter((each) => each.startsWith(name))).toEqual(names);
});

test("a drain lasts until the server has confirmed the last delete", async () => {
  const url = await anyServerUrl();
  const { backend, put, reserve, settle } = await openQueue(url);
  await put("job");
  const jobs = await reserve();
  const closed = backend.drain(60_000).then(() => backend.close());
  expect(await settle("delete", ...jobs)).toEqual([undefined]);
  await closed;
});

test("a drain waits for the job of a reserve that was already on its way", async () => {
  const { backend, put, reserve, settle } = await openQueue(await anyServerUrl());
  await put("job");
  const reserving = reserve();
  const closed = backend.drain(60_000).then(() => backend.close());
  expect(await settle("delete", ...(await reserving))).toEqual([undefined]);
  await closed;
});

test("a job costs a set, an open and a close", async () => {
  const sent = [];
  const server = await ownServer({ onCommand: (line) => line !== "version" && sent.push(line) });
  const { put, reserve, settle } = await openQueue(server.url, {}, "q");
  await put("job");
  await settle("delete", ...(await reserve()));
  expect(sent).toEqual(["set q 0 0 3", "get q/open", "get q/close"]);
});

test("a queue at the server's limit is backend_full, and a batch that crosses it tells what was stored", async () => {
  const { put } = await openQueue((await ownServer({ maxItems: 2 })).url);
  expect(await put("a", "b", "c")).toMatchObject({
    code: "outcome_unknown",
    particulars: { ids: [expect.any(String), expect.any(String), null] },
  });
  expect(await put("d")).toMatchObject({ code: "backend_full" });
});
