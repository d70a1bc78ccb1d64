import type { ById, Counts, Paged, Sweep } from "../backends/backend.ts";
import type { Job, State } from "../backends/job.ts";
import { refusal } from "../backends/refusals.ts";
import { MAX_BATCH_BYTES, toMs } from "../input/fields.ts";
import type { Delivery } from "./delivery.ts";
import type { Queue } from "./queue.ts";

// Looking at a queue and operating on it. Long work goes slice by slice, so that other requests pass in between.

export function count(queue: Queue): Promise<Counts> {
  return queue.mount.read(() => queue.driver.counts());
}

export async function peek(
  queue: Queue,
  { state = "ready", key, limit = 10, cursor }: { state?: State; key?: string; limit?: number; cursor?: string },
): Promise<Paged<Job>> {
  needSelection(queue, state, key);
  if (cursor !== undefined) queue.need("pages", "cursor");
  const items: Job[] = [];
  let maxBytes = MAX_BATCH_BYTES;
  do {
    const query = { state, key, cursor, limit: limit - items.length, maxBytes };
    const slice = await queue.mount.read(() => queue.driver.peek(query));
    items.push(...slice.items);
    for (const job of slice.items) maxBytes -= job.body.length;
    cursor = slice.next;
  } while (
    cursor !== undefined &&
    items.length < limit &&
    (items.length === 0 || maxBytes >= queue.policy.maxBodyBytes)
  );
  return { items, next: cursor };
}

export function kick(
  queue: Queue,
  { state = "buried", key, max = 2 ** 32 }: { state?: "buried" | "delayed"; key?: string; max?: number },
): Promise<number> {
  queue.need("kick");
  needSelection(queue, state, key);
  return sweep(queue, { action: "kick", state, key, max });
}

export function purge(queue: Queue, { state, key }: { state: State; key?: string }): Promise<number> {
  // Every backend has reserved jobs to remove, even one that can't show them.
  needSelection(queue, state === "reserved" ? "ready" : state, key);
  return sweep(queue, { action: "purge", state, key });
}

export async function deleteQueue(queue: Queue): Promise<{ deleted: number; remaining?: number }> {
  // Time moves jobs only towards the end of this list, so none slips past.
  const states = ["reserved", "delayed", "buried", "ready"] as const;
  let deleted = 0;
  for (const state of states) deleted += await sweep(queue, { action: "purge", state });
  await sweep(queue, { action: "forget" });
  const { ready, delayed, reserved, buried } = await count(queue);
  return { deleted, remaining: ready + delayed + reserved + buried || undefined };
}

/** 0 resumes. */
export function pause(queue: Queue, seconds = Number.POSITIVE_INFINITY): Promise<void> {
  queue.need("pause");
  return queue.mount.write(() => queue.driver.pause!(toMs(seconds)));
}

/** Also finds a job that has ended, while its outcome is kept. With `onlyKey`, another key's job doesn't exist. */
export async function findJob(queue: Queue, id: string, onlyKey?: string): Promise<Job> {
  const job = await queue.mount.read(() => byId(queue).get(id));
  if (onlyKey !== undefined && job.key !== onlyKey) throw refusal("job_not_found");
  return job;
}

export async function getJob(queue: Queue, id: string, onlyKey?: string): Promise<Job> {
  const job = await findJob(queue, id, onlyKey);
  if (job.state === "cancelled" || job.state === "dropped") throw refusal("job_not_found");
  return job;
}

export async function reserveJob(queue: Queue, id: string, ttr: number | undefined): Promise<Delivery> {
  return { queue, jobs: [await queue.mount.write(() => byId(queue).reserve(id, toMs(ttr)))] };
}

export function kickJob(queue: Queue, id: string): Promise<void> {
  queue.need("kick");
  return queue.mount.write(() => byId(queue).kick(id));
}

export async function cancelJob(queue: Queue, id: string, force: boolean, onlyKey?: string): Promise<void> {
  // A job's key never changes and its id is never reused, so the two steps need not be atomic.
  if (onlyKey !== undefined) await findJob(queue, id, onlyKey);
  await queue.mount.write(() => byId(queue).cancel(id, force));
}

function byId(queue: Queue): ById {
  queue.need("byId", "Reaching a job by its id, without a receipt,");
  return queue.driver.byId!;
}

function needSelection(queue: Queue, state: State, key: string | undefined): void {
  if (state !== "ready") queue.need("states", `state=${state}`);
  if (key !== undefined) queue.need("key");
}

async function sweep(queue: Queue, first: Sweep): Promise<number> {
  let total = 0;
  for (let what = first; ; ) {
    const { count, next } = await queue.mount.write(() => queue.driver.sweep(what)).catch(partWay(queue, total));
    total += count;
    if (next === undefined || (what.action === "kick" && count >= what.max)) return total;
    what = what.action === "kick" ? { ...what, cursor: next, max: what.max - count } : { ...what, cursor: next };
  }
}

/** A 503 promises that nothing was done, which is no longer true after the first slice. */
function partWay(queue: Queue, done: number): (error: Error & { status?: number }) => never {
  return (error) => {
    throw done > 0 && error.status === 503 ? queue.mount.health.outcomeUnknown(`after ${done} jobs`) : error;
  };
}
