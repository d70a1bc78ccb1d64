import type { Settle } from "../backends/backend.ts";
import type { Payload } from "../backends/job.ts";
import { toMs } from "../input/fields.ts";
import { checkSize } from "./new-job.ts";
import type { Queue } from "./queue.ts";

/** What a worker says of a job that it holds. Durations are seconds. */
export interface Settlement {
  action?: "delete" | "release" | "bury" | "touch";
  id: string;
  receipt: string;
  result?: Payload;
  priority?: number;
  delay?: number;
  reason?: string;
  ttr?: number;
  progress?: number;
}

/** Checks a settlement against what the queue's backend can do, and puts it in the backend's terms. */
export function toSettle(queue: Queue, settlement: Settlement): Settle {
  const { action = "delete", id, receipt, result, priority, delay, reason, ttr, progress } = settlement;
  if (priority !== undefined) queue.need("priority");
  if (delay !== undefined) queue.need("delay");
  switch (action) {
    case "delete":
      if (result) checkSize("result", result.body, queue.policy.maxBodyBytes);
      return { action, id, receipt, result };
    case "release":
      return { action, id, receipt, priority, delayMs: toMs(delay), reason };
    case "bury":
      queue.need("bury");
      return { action, id, receipt, priority, reason };
    case "touch":
      return { action, id, receipt, ttrMs: toMs(ttr), progress };
  }
}
