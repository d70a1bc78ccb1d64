import type { Settle } from "../backends/backend.ts";
import type { Reserved } from "../backends/job.ts";
import type { Queue } from "./queue.ts";

/** Jobs reserved from one queue, on their way to a worker. */
export interface Delivery {
  queue: Queue;
  jobs: Reserved[];
}

/** Ends a delivery. Jobs that didn't reach their worker are ready again at once, in their old places. */
export function conclude({ queue, jobs }: Delivery, reached: boolean): void {
  if (reached) {
    queue.meter.count("reserved", jobs.length);
    return;
  }
  const items = jobs.map(({ id, receipt }): Settle => ({ action: "unreserve", id, receipt }));
  // If the backend is lost just now, the jobs come back when their reservations run out.
  queue.settle(items.reverse()).catch(() => {});
}
