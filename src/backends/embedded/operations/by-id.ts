import type { Result } from "../../../errors/problem.ts";
import type { Job, Reserved } from "../../job.ts";
import { refusal } from "../../refusals.ts";
import { parseId } from "../state/ids.ts";
import { readOutcome, readResult } from "../state/outcomes.ts";
import type { QueueState } from "../state/queue-state.ts";
import { show } from "../state/show.ts";
import { find, findUnique } from "./find.ts";
import { handOut } from "./reserve.ts";

export function getById(queue: QueueState, id: string): Result<Job> {
  const seq = parseId(id);
  const job = find(queue, seq);
  if (job) return show(queue, job);
  const ended = readOutcome(queue, seq);
  return ended ? { ...show(queue, ended), result: readResult(queue, seq) } : refusal("job_not_found");
}

export function getByUnique(queue: QueueState, key: string, unique: string): Result<Job> {
  const job = findUnique(queue, { key, unique });
  return job ? show(queue, job) : refusal("job_not_found");
}

export function reserveById(queue: QueueState, id: string, ttrMs: number | undefined): Result<Reserved> {
  const job = find(queue, parseId(id));
  if (!job) return refusal("job_not_found");
  return job.state === "reserved" ? refusal("job_reserved") : handOut(queue, job, ttrMs);
}
