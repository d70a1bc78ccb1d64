import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { ask, newJob, rules } from "../support/driver.ts";
import { bodies, openQueue, ownServer } from "./setup.ts";

async function serverWithPeeks(options) {
  const peekedAt = [];
  const onCommand = (line) => line.endsWith("/peek") && peekedAt.push(performance.now());
  return { peekedAt, ...(await ownServer({ ...options, onCommand })) };
}

test.for([true, false])("another client's put wakes a watch, which takes nothing (blocks: %s)", async (blocks) => {
  const { url, peekedAt } = await serverWithPeeks({ blocks });
  const { woken, queue, name } = await openQueue(url);
  const wake = woken();
  await expect.poll(() => peekedAt.length).toBeGreaterThan(0);
  await (await openQueue(url, {}, name)).put("job");
  await wake;
  expect(await queue.counts()).toMatchObject({ ready: 1, reserved: 0 });
});

test("a server that doesn't block is asked no more often than emptyQueueDelay allows", async () => {
  const { url, peekedAt } = await serverWithPeeks({ blocks: false });
  (await openQueue(url, { emptyQueueDelayMs: 50 })).woken();
  await expect.poll(() => peekedAt.length).toBeGreaterThanOrEqual(15);
  // The first few find out that it doesn't block.
  expect(peekedAt[14] - peekedAt[4]).toBeGreaterThan(10 * 45);
});

test("a put or release through this gateway doesn't wait for emptyQueueDelay", async () => {
  const { url, peekedAt } = await serverWithPeeks({ blocks: false });
  const { woken, put, reserve, settle } = await openQueue(url, { emptyQueueDelayMs: 3_600_000 });
  const afterPut = woken();
  await expect.poll(() => peekedAt.length).toBe(4);
  await Promise.all([afterPut, put("job")]);
  const jobs = await reserve();
  expect(jobs).toHaveLength(1);
  await Promise.all([woken(), settle("release", ...jobs)]);
});

test("a watch lasts through an outage, and wakes for the job that it cut off", async () => {
  const server = await ownServer();
  const { woken, put, reserve, settle, health } = await openQueue(server.url);
  await put("job");
  const jobs = await reserve();
  await server.stop();
  await expect.poll(() => health.up).toBe(false);
  const wake = woken();
  await expect(reserve()).rejects.toMatchObject({ code: "backend_unavailable" });
  await expect(put("refused")).rejects.toMatchObject({ code: "backend_unavailable" });
  await server.start();
  await wake;
  expect(await settle("delete", ...jobs)).toMatchObject([{ code: "stale_receipt" }]);
  expect(await reserve({ max: 9 })).toHaveLength(1);
});

test("an empty item, which siberite hides from a peek, doesn't keep a watch from the job behind it", async () => {
  const { url } = await ownServer({ blocks: false });
  const { woken, reserve, name } = await openQueue(url, { emptyQueueDelayMs: 1 });
  await (await openQueue(url, {}, name)).put("", "job");
  const jobs = [];
  while (jobs.length === 0) jobs.push(...(await woken().then(() => reserve())));
  expect(bodies(jobs)).toEqual(["job"]);
});

test("a queue that the server can't read names its error, and its watch neither spins nor disturbs other queues", async () => {
  const { url, peekedAt } = await serverWithPeeks({ unreadable: "broken" });
  const { woken, put, reserve, backend, health } = await openQueue(url, { emptyQueueDelayMs: 50 }, "broken");
  await put("job");
  await expect(reserve()).rejects.toThrow("SERVER_ERROR Input/output error");
  woken();
  await expect.poll(() => peekedAt.length).toBeGreaterThan(5);
  expect(peekedAt[5] - peekedAt[0]).toBeGreaterThan(5 * 45);
  expect(health.up).toBe(true);
  const other = backend.queue("other", rules(), () => {});
  await other.put([[newJob("other")]]);
  expect(bodies((await other.reserve([ask()])).jobs[0])).toEqual(["other"]);
});

test.for(["before", "after"])("a watch that stops %s its wake-up passes it on to a native client", async (when) => {
  const commands = [];
  const { url, port } = await ownServer({ onCommand: (line) => commands.push(line) });
  const { queue, put, name } = await openQueue(url);
  const stop = queue.watch(() => stop());
  await expect.poll(() => commands.join()).toContain("/peek");
  const native = connect(port, "127.0.0.1").on("error", () => {});
  onTestFinished(() => void native.destroy());
  native.write(`get ${name}/t=3600000/open\r\n`);
  await expect.poll(() => commands.join()).toContain("/open");
  if (when === "before") stop();
  const answer = once(native, "data");
  await put("job");
  expect(String(await answer)).toContain("job");
});
