import type { Result } from "../../errors/problem.ts";
import type { Settle, Taken } from "../backend.ts";
import { refusal } from "../refusals.ts";
import { bury, release, remove, touch, unreserve } from "./changes.ts";
import type { Ledger } from "./ledger.ts";
import { numberOf } from "./numeral.ts";
import { dropIfExpired, find } from "./time.ts";

export function settle(queue: Ledger, item: Settle): Result<undefined> {
  const job = find(queue, numberOf(item.id));
  if (!job) return refusal("job_not_found");
  const isCurrent = job.receipt !== 0 && job.receipt === numberOf(item.receipt);
  if (!isCurrent || (job.state !== "reserved" && item.action !== "delete")) return refusal("stale_receipt");

  switch (item.action) {
    case "delete":
      remove(queue, job, "completed", item.result);
      break;
    case "release":
      job.priority = item.priority ?? job.priority;
      release(queue, job, item.delayMs, item.reason ?? "");
      break;
    case "bury":
      job.priority = item.priority ?? job.priority;
      job.receipt = 0;
      bury(queue, job, item.reason ?? "");
      break;
    case "touch":
      touch(queue, job, item.ttrMs, item.progress);
      break;
    case "unreserve":
      unreserve(queue, job);
      break;
  }
  dropIfExpired(queue, job);
  return undefined;
}

/** Returns jobs that reached nobody to their old places. */
export function giveBack(queue: Ledger, { jobs }: Taken): void {
  for (const { id, receipt } of jobs.flat().reverse()) settle(queue, { id, receipt, action: "unreserve" });
}
