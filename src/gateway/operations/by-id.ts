import type { ById } from "../../backends/backend.ts";
import type { Job } from "../../backends/job.ts";
import { refusal } from "../../backends/refusals.ts";
import { toMs } from "../../input/fields.ts";
import type { Queue } from "../queue.ts";
import type { Delivery } from "../waiting/delivery.ts";
import { changeJob } from "./changes.ts";
import { retryOnConflict } from "./conflicts.ts";

/** Also finds a job that has ended, while its outcome is kept. With `onlyKey`, another key's job doesn't exist. */
export async function findJob(queue: Queue, id: string, onlyKey?: string): Promise<Job> {
  const job = await queue.read(() => byId(queue).get(id));
  if (onlyKey !== undefined && job.key !== onlyKey) throw refusal("job_not_found");
  return job;
}

export async function getJob(queue: Queue, id: string, onlyKey?: string): Promise<Job> {
  const job = await findJob(queue, id, onlyKey);
  if (job.state === "cancelled" || job.state === "dropped") throw refusal("job_not_found");
  return job;
}

export async function reserveJob(queue: Queue, id: string, ttr: number | undefined): Promise<Delivery> {
  return { queue, jobs: [await queue.write(() => byId(queue).reserve(id, toMs(ttr)))] };
}

export function kickJob(queue: Queue, id: string, force = false): Promise<void> {
  queue.need("kick");
  if (!force) return queue.write(() => byId(queue).kick(id));
  queue.need("filters", "force");
  return changeJob(queue, { action: "kick", id, force });
}

export function cancelJob(queue: Queue, id: string, force: boolean, onlyKey?: string): Promise<void> {
  if (onlyKey === undefined) return queue.write(() => byId(queue).cancel(id, force));
  return retryOnConflict(queue, `job ${id}`, async () => {
    // An edit may give the job to another key.
    const { edits = 0 } = await findJob(queue, id, onlyKey);
    await changeJob(queue, { action: "cancel", id, force, expect: { edits } });
  });
}

function byId(queue: Queue): ById {
  queue.need("byId", "Reaching a job by its id, without a receipt,");
  return queue.driver.byId!;
}
