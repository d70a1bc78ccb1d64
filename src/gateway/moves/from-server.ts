import type { Job } from "../../backends/job.ts";
import { isRefusal } from "../../backends/refusals.ts";
import { MAX_BATCH_BYTES } from "../../input/fields.ts";
import { count } from "../operations/counts.ts";
import { readSlice, SLICE_JOBS } from "../operations/scan.ts";
import type { Tally } from "../operations/sweep.ts";
import { withDelayFromTime } from "../outbox/can-hold.ts";
import type { Queue } from "../queue.ts";
import { giveBack } from "../waiting/delivery.ts";
import { migratedJob, movableStates } from "./moved-job.ts";

/** If the gateway stalls for longer with jobs in hand, they may be moved twice. */
const HOLD_MS = 60_000;

/** beanstalkd and Kestrel have no outbox. A job is removed there after it is stored here, so a crash may double it. */
export async function moveFromServer(source: Queue, target: Queue, max: number, tally: Tally): Promise<void> {
  const counts = await count(source);
  for (const state of movableStates) {
    // Those that arrive meanwhile are left for the next call.
    const end = Math.min(max, tally.done + counts[state]);
    while (tally.done < end) {
      const moved = await (state === "ready"
        ? moveReady(source, target, end - tally.done)
        : moveNext(source, target, state));
      if (moved === 0) break;
      tally.done += moved;
    }
  }
}

async function moveReady(source: Queue, target: Queue, max: number): Promise<number> {
  const ask = { max: Math.min(max, SLICE_JOBS), maxBytes: MAX_BATCH_BYTES, ttrMs: HOLD_MS, round: false };
  const { jobs } = await source.takeNow(ask);
  if (jobs.length === 0) return 0;
  try {
    // This reserve was no attempt.
    await putAll(
      target,
      jobs.map((job) => ({ ...job, state: "ready", attempts: (job.attempts ?? 1) - 1 })),
    );
  } catch (error) {
    await giveBack({ queue: source, jobs });
    throw error;
  }
  await source.mount.write(() =>
    source.driver.settle(jobs.map(({ id, receipt }) => ({ action: "delete", id, receipt }))),
  );
  return jobs.length;
}

/** One at a time and without reserving it, since a reserved job would become ready if this gateway died. */
async function moveNext(source: Queue, target: Queue, state: "delayed" | "buried"): Promise<number> {
  const [job] = (await readSlice(source, { state, wholeBodies: true }, 1)).items;
  if (!job) return 0;
  await putAll(target, [job]);
  await source.mount
    .write(() => source.driver.byId!.cancel(job.id, false))
    .catch((error) => {
      if (!isRefusal(error, "job_not_found", "job_reserved", "held_elsewhere")) throw error;
    });
  return 1;
}

async function putAll(target: Queue, jobs: Job[]): Promise<void> {
  const put = jobs.map((job) => migratedJob(job, target));
  if (target.mount.backend.store) await target.commit({ records: [], put }, { pastMaxLength: true });
  else await target.put(put.map(withDelayFromTime));
}
