import type { NewJob } from "../../backends/job.ts";
import { isRefusal } from "../../backends/refusals.ts";
import type { NamedRecord } from "../../backends/store.ts";
import { Problem } from "../../errors/problem.ts";
import { readExtras } from "../jobs/extras.ts";
import type { Mount } from "../mount.ts";
import { findJob } from "../operations/by-id.ts";
import { retryOnConflict } from "../operations/conflicts.ts";
import type { Queue } from "../queue.ts";
import { remove } from "../records.ts";
import type { Router } from "../router.ts";
import { movedJob, type Origin } from "./moved-job.ts";
import { Transfer } from "./transfer.ts";

/** Acts on the notice that a job is out of attempts. Its store has buried it, and there it stays if it can't go on. */
export async function moveDeadLetter(router: Router, notice: NamedRecord, mount: Mount): Promise<void> {
  const source = router.queueOn(mount, notice.queue);
  const id = notice.name.slice(notice.name.indexOf(".") + 1);
  try {
    if (await retryOnConflict(source, `job ${id}`, () => tryToMove(router, source, id, notice))) return;
  } catch (error) {
    if (!isRefusal(error, "job_not_found") && !isRefusedByTarget(error)) throw error;
  }
  await source.commit({ records: [remove(notice)] });
}

async function tryToMove(router: Router, source: Queue, id: string, notice: NamedRecord): Promise<boolean> {
  const job = await findJob(source, id);
  const { deadLetter } = source.policy;
  const { failedIn = [] } = readExtras(job);
  // A job that went back to where it has failed before would go round a circle of settings for ever.
  if (!deadLetter || failedIn.includes(deadLetter) || job.state !== "buried" || job.notify) return false;
  const target = router.queue(deadLetter);
  // Its own `ttl` would drop a dead letter before anybody has looked at it.
  const origin: Origin = { from: { queue: source.name, id }, failedIn: [...failedIn, source.name], ttlOfQueue: true };
  const arrival: NewJob = movedJob(job, target, { origin });
  await new Transfer(router, source, target).moveExactly([{ job, arrival }], [remove(notice)]);
  return true;
}

/** The target's backend can't hold the job, or has no queue of such a name. */
function isRefusedByTarget(error: unknown): boolean {
  return error instanceof Problem && ["unsupported", "too_large", "invalid_request"].includes(error.code);
}
