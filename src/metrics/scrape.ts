import type { Gateway } from "../gateway/gateway.ts";
import { addDepths } from "./depths.ts";
import { type Recorder, type Tally, THE_REST } from "./recorder.ts";
import { Sheet } from "./sheet.ts";

export interface View {
  /** Given `*`, it tells whether the caller may see what concerns all queues. */
  reaches(queue: string): boolean;
  /** The one queue to show. */
  queue?: string;
  /** Whether to ask the backends for their counts. */
  depth?: boolean;
}

export async function scrape(gateway: Gateway, recorder: Recorder, view: View): Promise<Sheet> {
  const { queue: only, depth = true } = view;
  const visible = (queue: string): boolean => (only === undefined || queue === only) && view.reaches(queue);
  const sheet = new Sheet();
  // First, because counting a queue moves what is due, and so adds to the tallies.
  if (depth) await addDepths(sheet, gateway, recorder, visible, only);
  addQueues(
    sheet,
    gateway,
    recorder.talliesOf(only).filter(([queue]) => visible(queue)),
  );
  addBackends(sheet, gateway);
  if (visible("*")) addProcess(sheet, gateway, recorder);
  return sheet;
}

function addQueues(sheet: Sheet, gateway: Gateway, tallies: [string, Tally][]): void {
  const jobs = sheet.counter("jobgate_jobs_total", "What this gateway saw happen to jobs.", "queue", "event");
  const waiters = sheet.gauge("jobgate_queue_waiters", "Long polls that are open on the queue.", "queue");
  for (const [queue, { timedOut, ...tally }] of tallies) {
    for (const [event, count] of Object.entries({ ...tally, timed_out: timedOut })) jobs.inc({ queue, event }, count);
    if (queue !== THE_REST) waiters.set({ queue }, gateway.reservations.waiting(queue));
  }
}

function addBackends(sheet: Sheet, { mounts }: Gateway): void {
  const up = sheet.gauge("jobgate_backend_up", "1 while the backend answers.", "backend", "kind");
  const open = sheet.gauge("jobgate_backend_connections", "Open connections of the backend's pool.", "backend");
  const max = sheet.gauge("jobgate_backend_max_connections", "The size of the backend's pool.", "backend");
  for (const { name, kind, health, backend } of mounts) {
    up.labels(name, kind.name).set(Number(health.up));
    const pool = backend.pool?.();
    if (!pool) continue;
    open.labels(name).set(pool.open);
    max.labels(name).set(pool.max);
  }
}

// prom-client's default metrics would sample the event loop a hundred times a second, even in an idle gateway.
function addProcess(sheet: Sheet, gateway: Gateway, { waits, timings, errors }: Recorder): void {
  sheet.histogram("jobgate_job_wait_seconds", "How long jobs were ready before they were reserved.", [[{}, waits]]);
  sheet.histogram(
    "jobgate_request_seconds",
    "How long requests took to answer, long polls included.",
    Array.from(timings, ([operation, timing]) => [{ operation }, timing]),
  );
  sheet.registerMetric(errors);
  sheet.gauge("jobgate_waiters", "Long polls that are open.").set(gateway.reservations.waiting());
  sheet.gauge("process_resident_memory_bytes", "Resident memory.").set(process.memoryUsage.rss());
  const { user, system } = process.cpuUsage();
  sheet.counter("process_cpu_seconds_total", "Processor time, user and system.").inc((user + system) / 1e6);
}
