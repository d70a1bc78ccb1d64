import type { Queue } from "../queue.ts";
import { count } from "./counts.ts";
import { sweep, tallied } from "./sweep.ts";

export async function deleteQueue(queue: Queue): Promise<{ deleted: number; remaining?: number }> {
  // Time moves jobs only towards the end of this list, so none slips past.
  const states = ["reserved", "delayed", "buried", "ready"] as const;
  const deleted = await tallied(queue, async (tally) => {
    for (const state of states) await sweep(queue, { action: "purge", state }, tally);
    await sweep(queue, { action: "forget" }, { done: 0 });
  });
  queue.mount.recentQueues.delete(queue.name);
  const { ready, delayed, reserved, buried, pending = 0 } = await count(queue);
  return { deleted, remaining: ready + delayed + reserved + buried + pending || undefined };
}
