import { Problem, type Result } from "../../../errors/problem.ts";
import type { Settle } from "../../backend.ts";
import type { Payload, Reserved } from "../../job.ts";
import { refusal } from "../../refusals.ts";
import type { Delete } from "../../store.ts";
import { formatId, parseId } from "../state/ids.ts";
import type { QueueState } from "../state/queue-state.ts";
import type { JobRecord } from "../state/record.ts";
import { change } from "./change.ts";
import { dropIfExpired, find } from "./find.ts";
import { addOwedSignals, type OwedSignals } from "./links.ts";
import { bury, release, remove, snooze, touch, unreserve } from "./transitions.ts";

export function settle(queue: QueueState, items: Settle[]): Result<undefined>[] {
  const owed: OwedSignals = new Map();
  const results = items.map((item) => {
    const job = jobToSettle(queue, item);
    if (job instanceof Problem) return job;
    makeSettlement(queue, job, item, owed);
    return undefined;
  });
  giveSignals(queue, owed);
  return results;
}

export function checkDelete(queue: QueueState, { id, receipt, result }: Delete): Problem | undefined {
  const job = jobToSettle(queue, { action: "delete", id, receipt, result });
  return job instanceof Problem ? job : undefined;
}

/** For those that have been checked. */
export function makeDeletes(queue: QueueState, deletes: Delete[]): void {
  const owed: OwedSignals = new Map();
  for (const { id, result } of deletes) {
    const job = queue.jobs.read(parseId(id));
    // Checking another job may have ended a delay, whose trim dropped this one.
    if (job) complete(queue, job, result, owed);
  }
  giveSignals(queue, owed);
}

function jobToSettle(queue: QueueState, item: Settle): Result<JobRecord> {
  const job = find(queue, parseId(item.id));
  if (!job) return refusal("job_not_found");
  const isCurrent = job.receipt !== 0 && job.receipt === parseId(item.receipt);
  if (!isCurrent || (job.state !== "reserved" && item.action !== "delete")) return refusal("stale_receipt");
  const { room, health } = queue.shared;
  const bytes = item.action === "delete" && job.keepMs > 0 ? (item.result?.body.length ?? 0) : 0;
  return bytes === 0 || room.take("results", bytes) ? job : health.full("its disk has no room for a result");
}

function complete(queue: QueueState, job: JobRecord, result: Payload | undefined, owed: OwedSignals): void {
  remove(queue, job, "completed", result);
  addOwedSignals(owed, job);
}

function giveSignals(queue: QueueState, owed: OwedSignals): void {
  for (const [seq, signals] of owed) change(queue, { action: "signal", id: formatId(seq), signals });
}

function makeSettlement(queue: QueueState, job: JobRecord, item: Settle, owed: OwedSignals): void {
  switch (item.action) {
    case "delete":
      complete(queue, job, item.result, owed);
      break;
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
}

/** Returns jobs that reached nobody to their old places. */
export function giveBack(queue: QueueState, jobs: Reserved[]): void {
  const items = jobs.map(({ id, receipt }): Settle => ({ id, receipt, action: "unreserve" }));
  settle(queue, items.reverse());
}
