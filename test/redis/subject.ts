import { expect, onTestFinished } from "vitest";
import { ask, newJob, openDriver, rules } from "../support/driver.ts";
import { during } from "../support/during.ts";
import { startRedis, until } from "../support/servers.ts";

/** A driver with one queue, and shorthand for a job's cycle on it. */
export async function openQueue(url, options = {}, policy = {}, name = "jobs") {
  const { backend, health } = await openDriver(url, options);
  onTestFinished(() => backend.close());
  return { backend, health, ...queueOf(backend, name, policy) };
}

export function queueOf(backend, name, policy = {}) {
  const queue = backend.queue(name, rules(policy), () => {});
  return {
    queue,
    async put(body = "job", overrides = {}) {
      const [stored] = await queue.put([[newJob(body, overrides)]]);
      if (stored instanceof Error) throw stored;
      return stored[0].id;
    },
    take: async (max = 1, overrides = {}) => (await queue.reserve([ask({ max, ...overrides })])).jobs[0],
    settle: (jobs, action = "delete", details = {}) =>
      queue.settle(jobs.map(({ id, receipt }) => ({ id, receipt, action, ...details }))),
  };
}

export async function openOnRedis({ settings = [], options, policy } = {}) {
  const server = await during(startRedis(...settings));
  return { server, ...(await openQueue(server.url, options, policy)) };
}

/** Resolves once the watch has begun. `after(action)` resolves once the action has brought a wake. */
export async function watching(queue) {
  let wakes = 0;
  onTestFinished(queue.watch(() => wakes++));
  await until(() => wakes > 0, "the first wake");
  return {
    async after(action) {
      const before = wakes;
      await action();
      await until(() => wakes > before, "a wake");
    },
  };
}

export async function sweep(queue, what) {
  let total = 0;
  let cursor: string | undefined;
  do {
    const { count, next } = await queue.sweep({ ...what, cursor });
    total += count;
    cursor = next;
  } while (cursor);
  return total;
}

export async function listAll(queue, selection) {
  const jobs = [];
  let cursor: string | undefined;
  do {
    const page = await queue.peek({ limit: 1000, maxBytes: 2 ** 24, ...selection, cursor });
    jobs.push(...page.items);
    cursor = page.next;
  } while (cursor);
  return jobs;
}

export const bodiesOf = (jobs) => jobs.map((job) => job.body.toString());
export const problem = (code, words = "") => ({ code, message: expect.stringContaining(words) });
