import type { Result } from "../../../errors/problem.ts";
import type { Settle } from "../../backend.ts";
import type { Reserved } from "../../job.ts";
import { refusal } from "../../refusals.ts";
import { formatId, parseId } from "../state/ids.ts";
import { setRecord } from "../state/named-records.ts";
import type { QueueState } from "../state/queue-state.ts";
import { change } from "./change.ts";
import { dropIfExpired, find } from "./find.ts";
import { addOwedSignals, type OwedSignals } from "./links.ts";
import { bury, release, remove, snooze, touch, unreserve } from "./transitions.ts";

export function settle(queue: QueueState, items: Settle[]): Result<undefined>[] {
  const owed: OwedSignals = new Map();
  const results = items.map((item) => settleOne(queue, item, owed));
  for (const [seq, signals] of owed) change(queue, { action: "signal", id: formatId(seq), signals });
  return results;
}

function settleOne(queue: QueueState, item: Settle, owed: OwedSignals): Result<undefined> {
  const job = find(queue, parseId(item.id));
  if (!job) return refusal("job_not_found");
  const isCurrent = job.receipt !== 0 && job.receipt === parseId(item.receipt);
  if (!isCurrent || (job.state !== "reserved" && item.action !== "delete")) return refusal("stale_receipt");

  switch (item.action) {
    case "delete": {
      const { room, health } = queue.shared;
      const bytes = (job.keepMs > 0 ? (item.result?.body.length ?? 0) : 0) + (item.followUp?.value.length ?? 0);
      if (bytes > 0 && !room.take("results", bytes))
        return health.full("its disk has no room for a result or a follow-up");
      remove(queue, job, "completed", item.result);
      addOwedSignals(owed, job);
      if (item.followUp) queue.header.outbox += setRecord(queue.db, item.followUp, item.followUp);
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
  const items = jobs.map(({ id, receipt }): Settle => ({ id, receipt, action: "unreserve" }));
  settle(queue, items.reverse());
}
