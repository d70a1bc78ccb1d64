import type { Settle } from "../backends/backend.ts";
import type { Reserved } from "../backends/job.ts";
import type { Queue } from "./queue.ts";

/** Jobs reserved from one queue, on their way to a worker. */
export interface Delivery {
  queue: Queue;
  jobs: Reserved[];
}

export function countDelivered({ queue, jobs }: Delivery): void {
  queue.meter.count("reserved", jobs.length);
}

/** Jobs that didn't reach their worker are ready again at once, in their old places. Never rejects. */
export async function giveBack({ queue, jobs }: Delivery): Promise<void> {
  const items = jobs.map(({ id, receipt }): Settle => ({ action: "unreserve", id, receipt }));
  // If the backend is lost just now, the jobs come back when their reservations run out.
  await queue.settle(items.reverse()).catch(() => {});
}
