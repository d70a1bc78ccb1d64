import type { Result } from "../../../errors/problem.ts";
import type { Settle } from "../../backend.ts";
import type { Reserved } from "../../job.ts";
import { refusal } from "../../refusals.ts";
import { parseId } from "../state/ids.ts";
import type { QueueState } from "../state/queue-state.ts";
import { dropIfExpired, find } from "./time.ts";
import { bury, release, remove, snooze, touch, unreserve, writeNotice } from "./transitions.ts";

export function settle(queue: QueueState, item: Settle): Result<undefined> {
  const job = find(queue, parseId(item.id));
  if (!job) return refusal("job_not_found");
  const isCurrent = job.receipt !== 0 && job.receipt === parseId(item.receipt);
  if (!isCurrent || (job.state !== "reserved" && item.action !== "delete")) return refusal("stale_receipt");

  switch (item.action) {
    case "delete": {
      const { room, health } = queue.shared;
      const bytes = (job.keepMs > 0 ? (item.result?.body.length ?? 0) : 0) + (item.followUp?.length ?? 0);
      if (bytes > 0 && !room.take("results", bytes))
        return health.full("its disk has no room for a result or a follow-up");
      remove(queue, job, "completed", item.result);
      if (item.followUp !== undefined) writeNotice(queue, "followUp", job, item.followUp);
      break;
    }
    case "release":
      job.priority = item.priority ?? job.priority;
      release(queue, job, item, item.reason ?? "");
      break;
    case "snooze":
      snooze(queue, job, item);
      break;
    case "bury":
      job.priority = item.priority ?? job.priority;
      bury(queue, job, item.reason ?? "");
      break;
    case "touch":
      touch(queue, job, item.ttrMs, item.progress);
      break;
    case "unreserve":
      unreserve(queue, job);
      break;
    default:
      item satisfies never;
  }
  dropIfExpired(queue, job);
  return undefined;
}

/** Returns jobs that reached nobody to their old places. */
export function giveBack(queue: QueueState, jobs: Reserved[]): void {
  for (const { id, receipt } of jobs.toReversed()) settle(queue, { id, receipt, action: "unreserve" });
}
