import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { ask, newJob, rules } from "../support/driver.ts";
import { until } from "../support/servers.ts";
import { hour } from "./clock.ts";

/** Rules at sizes, or over spans of time, that the random scripts never reach. Each takes a backend. */
export const largeCases = {
  async "behind 100,000 jobs of one key, a new key's job is one of the next two"(backend) {
    const queue = open(backend);
    await putMany(queue, 100_000, () => ({ key: "noisy" }));
    expect(await queue.counts()).toMatchObject({ ready: 100_000, keys: 1 });

    await queue.put([[newJob("", { key: "quiet" })]]);
    expect(keysOf(await take(queue, 2))).toEqual(["noisy", "quiet"]);
  },

  async "priority and turns hold when 30,000 jobs fall due together"(backend) {
    const queue = open(backend);
    const at = Date.now() + 1500;
    await putMany(queue, 30_000, () => ({ key: "noisy", at }));
    await queue.put([[newJob("", { key: "urgent", priority: 0, at }), newJob("", { key: "quiet", at })]]);
    await sleep(at + 1 - Date.now());
    expect(keysOf(await take(queue, 4))).toEqual(["urgent", "noisy", "quiet", "noisy"]);
  },

  async "15,000 blocked keys go on in their turns once keyConcurrency is raised"(backend) {
    const keys = 15_000;
    const queue = open(backend, { keyConcurrency: 1 });
    await putMany(queue, 2 * keys, (n) => ({ key: `key ${n % keys}` }));
    for (let taken = 0; taken < keys; taken += 1000) await take(queue, 1000);
    await queue.put([[newJob("", { key: "late" })]]);
    expect(keysOf(await take(open(backend, { keyConcurrency: 2 }), 3))).toEqual(["key 0", "key 1", "key 2"]);
  },

  ...Object.fromEntries(
    ["rate", "keyRate"].map((limit) => [
      `a job that waits for a slow ${limit} goes as soon as a faster one allows`,
      async (backend) => {
        const slow = open(backend, { [limit]: { intervalMs: hour, burst: 1 } });
        await putMany(slow, 2, () => ({ key: "a" }));
        expect(await take(slow, 2)).toHaveLength(1);
        expect((await slow.reserve([ask()])).nextDueMs).toBeLessThanOrEqual(hour);

        const fast = open(backend, { [limit]: { intervalMs: 20, burst: 1 } });
        await until(async () => (await take(fast, 1)).length === 1, "the second job");
      },
    ]),
  ),
};

const open = (backend, limits = {}) => backend.queue("large", rules(limits), () => {});
const keysOf = (jobs) => jobs.map((job) => job.key);

async function putMany(queue, count, fieldsOf) {
  const jobs = Array.from({ length: count }, (_, n) => newJob("", fieldsOf(n)));
  for (let start = 0; start < count; start += 1000) await queue.put([jobs.slice(start, start + 1000)]);
}

async function take(queue, max) {
  const { jobs, nextDueMs } = await queue.reserve([ask({ max })]);
  return jobs[0].length === 0 && nextDueMs === 0 ? take(queue, max) : jobs[0];
}
