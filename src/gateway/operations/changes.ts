import type { Job } from "../../backends/job.ts";
import { isRefusal } from "../../backends/refusals.ts";
import type { Change } from "../../backends/store.ts";
import type { Queue } from "../queue.ts";

// Changing a job that was read before, without a lock: the change names what was read, and is refused if that differs.

/** A job that others change this often in a row is left to them, and the caller gets a 409. */
const MAX_TRIES = 20;

/** Aims a change at the job exactly as it was read. */
export function asRead({ id, state, attempts = 0, edits = 0 }: Job): Pick<Change, "id" | "expect"> {
  return { id, expect: { state, attempts, edits } };
}

export async function changeJob(queue: Queue, change: Change): Promise<void> {
  const [refusal] = await queue.mount.write(() => queue.driver.store!.change([change]));
  if (refusal) throw refusal;
}

/** Runs a step that reads a job and changes it, and starts over if the job changed in between. */
export async function untilUndisturbed<Answer>(step: () => Promise<Answer>): Promise<Answer> {
  for (let tries = 1; ; tries++) {
    try {
      return await step();
    } catch (error) {
      if (tries === MAX_TRIES || !isRefusal(error, "job_changed")) throw error;
    }
  }
}
