import type { Counts } from "../backends/backend.ts";
import { states } from "../backends/job.ts";
import type { Gateway } from "../gateway/gateway.ts";
import { listQueues } from "../gateway/listing.ts";
import type { Recorder } from "./recorder.ts";
import type { Sheet } from "./sheet.ts";

/** Reads the counts of the visible queues from their backends. Those of a backend that is down are left out. */
export async function addDepths(
  sheet: Sheet,
  gateway: Gateway,
  recorder: Recorder,
  visible: (queue: string) => boolean,
  only: string | undefined,
): Promise<void> {
  const byLabel = new Map<string, Counts[]>();
  const unavailable = new Set<string>();
  let cursor: string | undefined;
  do {
    const page = await listQueues(gateway, { cursor, only }, visible);
    for (const { queue, counts } of page.queues) {
      const label = recorder.labelOf(queue.name);
      if (!byLabel.get(label)?.push(counts)) byLabel.set(label, [counts]);
    }
    for (const name of page.unavailable) unavailable.add(name);
    cursor = page.next;
  } while (cursor !== undefined);

  const jobs = sheet.gauge("jobgate_queue_jobs", "Jobs in each state.", "queue", "state");
  const age = sheet.gauge(
    "jobgate_queue_oldest_ready_age_seconds",
    "How long the oldest ready job has waited.",
    "queue",
  );
  const paused = sheet.gauge("jobgate_queue_paused", "1 while the queue is paused.", "queue");
  for (const queue of recorder.tallies.keys()) {
    // An emptied queue is listed by no backend, and its chart should fall to zero instead of ending.
    const all = byLabel.get(queue) ?? (unavailable.has(gateway.mountOf(queue).name) ? undefined : []);
    if (!all || !visible(queue)) continue;
    const sum = (of: (counts: Counts) => number): number => all.reduce((total, counts) => total + of(counts), 0);
    for (const state of states) jobs.labels(queue, state).set(sum((counts) => counts[state] ?? 0));
    paused.labels(queue).set(sum((counts) => Number(counts.paused)));
    age
      .labels(queue)
      .set(all.reduce((oldest, { oldestReadyAgeMs = 0 }) => Math.max(oldest, oldestReadyAgeMs), 0) / 1000);
  }
}
