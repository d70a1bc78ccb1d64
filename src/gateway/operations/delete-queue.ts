import type { Mark } from "../../backends/backend.ts";
import type { Queue } from "../queue.ts";
import { markOf } from "./bulk.ts";
import { count, jobsIn } from "./counts.ts";
import { sweep, type Tally, tallied } from "./sweep.ts";

/** Time moves jobs only towards the end of this list. */
const STATES = ["pending", "reserved", "delayed", "buried", "ready"] as const;

/** Deletes the jobs that were put before it began. `remaining` counts later ones, and any that were out of reach. */
export async function deleteQueue(queue: Queue): Promise<{ deleted: number; remaining?: number }> {
  const deleted = await tallied(queue, async (tally) => {
    const before = await markOf(queue);
    await removeBefore(queue, before, tally);
    await sweep(queue, { action: "forget", before }, { done: 0 });
  });
  queue.mount.recentQueues.delete(queue.name);
  return { deleted, remaining: jobsIn(await count(queue)) || undefined };
}

/** Deletes the same jobs, and leaves the queue's pause, outcomes and idempotency records. */
export function removeAllJobs(queue: Queue): Promise<number> {
  return tallied(queue, async (tally) => removeBefore(queue, await markOf(queue), tally));
}

async function removeBefore(queue: Queue, before: Mark, tally: Tally): Promise<void> {
  // Workers may move a job into a state that has been passed, so it ends with a round that finds none.
  for (let counted = -1; counted < tally.done; ) {
    counted = tally.done;
    for (const state of STATES) await sweep(queue, { action: "purge", state, before, wholeQueue: true }, tally);
  }
}
