import type { NewJob } from "../../backends/job.ts";
import type { Feature } from "../../backends/kinds.ts";
import { checkBody } from "../jobs/new-job.ts";
import type { Queue } from "../queue.ts";

/** Refuses a job that was made for another queue, if this queue's backend would lose any part of it. */
export function checkCanHold(queue: Queue, job: NewJob): void {
  checkBody(queue, job.body);
  const uses: [Feature, string, unknown][] = [
    ["key", "key", job.key],
    ["meta", "meta", job.meta || job.extras],
    ["unique", "unique", job.unique],
    ["ttl", "ttl", job.ttlMs],
    ["keep", "keep", job.keepMs],
    ["maxAttempts", "maxAttempts", job.maxAttempts],
    ["priority", "priority", job.priority !== queue.policy.priority],
    ["ttr", "ttr", job.ttrMs !== queue.policy.ttrMs],
    ["delay", "delay", job.delayMs || job.at],
    ["flows", "after", job.signals],
    ["move", "burial", job.past?.buriedAt],
  ];
  for (const [feature, option, isUsed] of uses) if (isUsed) queue.need(feature, `A job's ${option}`);
}

/** beanstalkd knows only delays, and the job may have waited since its delay was worked out. */
export function withDelayFromTime(job: NewJob): NewJob {
  return job.at ? { ...job, delayMs: Math.max(0, job.at - Date.now()) } : job;
}
