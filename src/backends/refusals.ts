import { type Code, Problem } from "../errors/problem.ts";

const refusals = {
  job_not_found: ["job_not_found", "This queue has no such job: it is done, was removed, or never existed."],
  stale_receipt: [
    "stale_receipt",
    "The receipt is not the job's current one: that reservation has ended. Stop working on the job.",
  ],
  job_reserved: ["job_reserved", "A worker holds this job. Settle it with its receipt, or delete it with force=true."],
  held_elsewhere: [
    "job_reserved",
    "A native client or another gateway holds this job, so it can't be reached until that reservation ends.",
  ],
  not_kickable: ["wrong_state", "Only a buried or delayed job can be kicked."],
  idempotency_conflict: [
    "idempotency_conflict",
    "This idempotency key was used with another body. Give each distinct job a key of its own.",
  ],
  bad_cursor: ["invalid_request", "cursor is not one that this listing gave out. Start again without it."],
} as const satisfies Record<string, [Code, string]>;

export type Refusal = keyof typeof refusals;

/** Why a backend turned a caller down, worded once for all of them. `item` is a job's position in its group. */
export function refusal(why: Refusal, item?: number): Problem {
  const [code, detail] = refusals[why];
  return new Problem(code, detail, { item });
}

/** For a group of this many jobs. */
export function queueFull(maxLength: number, jobs: number): Problem {
  const advice = jobs > maxLength ? "Split the batch." : "Try again once workers have taken some.";
  return new Problem("queue_full", `The queue holds at most ${maxLength} waiting jobs (maxLength). ${advice}`);
}
