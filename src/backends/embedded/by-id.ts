import type { Result } from "../../errors/problem.ts";
import type { Job, Reserved } from "../job.ts";
import { refusal } from "../refusals.ts";
import { kick, remove } from "./changes.ts";
import { readOutcome } from "./kept.ts";
import type { Ledger } from "./ledger.ts";
import { numberOf } from "./numeral.ts";
import { handOut } from "./reserve.ts";
import { find } from "./time.ts";

export function getById(queue: Ledger, id: string): Result<Job> {
  const job = find(queue, numberOf(id));
  return job ? queue.show(job) : (readOutcome(queue, numberOf(id)) ?? refusal("job_not_found"));
}

export function reserveById(queue: Ledger, id: string, ttrMs: number | undefined): Result<Reserved> {
  const job = find(queue, numberOf(id));
  if (!job) return refusal("job_not_found");
  return job.state === "reserved" ? refusal("job_reserved") : handOut(queue, job, ttrMs);
}

export function kickById(queue: Ledger, id: string): Result<void> {
  const job = find(queue, numberOf(id));
  if (!job) return refusal("job_not_found");
  return job.state === "buried" || job.state === "delayed" ? kick(queue, job) : refusal("not_kickable");
}

export function cancelById(queue: Ledger, id: string, force: boolean): Result<void> {
  const job = find(queue, numberOf(id));
  if (!job) return refusal("job_not_found");
  return job.state === "reserved" && !force ? refusal("job_reserved") : remove(queue, job, "cancelled");
}
