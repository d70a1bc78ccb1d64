import { isRefusal, type Refusal } from "../../backends/refusals.ts";
import type { Queue } from "../queue.ts";

/** Each failed try means that another writer has succeeded. After this many the caller gets a 409. */
const MAX_TRIES = 1000;

type Subject = `${"job" | "unique" | "record"} ${string}`;

/** The last step that waits or runs on each subject. */
const lastSteps = new Map<string, Promise<unknown>>();

/**
 * Runs a step that reads something and then writes it, and starts over if that changed in between. This gateway's steps
 * on one subject go one after another, or each of a crowd would start over for every one ahead of it.
 */
export function retryOnConflict<Answer>(queue: Queue, subject: Subject, step: () => Promise<Answer>): Promise<Answer> {
  const key = `${queue.name} ${subject}`;
  const run = (): Promise<Answer> => repeat(step, subject.startsWith("record") ? "record_changed" : "job_changed");
  const running = lastSteps.get(key)?.then(run, run) ?? run();
  lastSteps.set(key, running);
  return running.finally(() => lastSteps.get(key) === running && lastSteps.delete(key));
}

async function repeat<Answer>(step: () => Promise<Answer>, conflict: Refusal): Promise<Answer> {
  for (let tries = 1; ; tries++) {
    try {
      return await step();
    } catch (error) {
      if (tries === MAX_TRIES || !isRefusal(error, conflict)) throw error;
    }
  }
}
