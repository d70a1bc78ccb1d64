import type { Job } from "../../backends/job.ts";
import type { Change } from "../../backends/store.ts";
import type { Queue } from "../queue.ts";

// Changing a job that was read before, without a lock: the change names what was read, and is refused if that differs.

/** Aims a change at the job exactly as it was read. */
export function asRead({ id, state, attempts = 0, edits = 0 }: Job): Pick<Change, "id" | "expect"> {
  return { id, expect: { state, attempts, edits } };
}

export async function changeJob(queue: Queue, change: Change): Promise<void> {
  const [refusal] = await queue.change([change]);
  if (refusal) throw refusal;
}
