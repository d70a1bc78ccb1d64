import { Counter } from "prom-client";
import type { JobEvent, Meter } from "../gateway/meter.ts";
import { Distribution } from "./distribution.ts";

const WAIT_SECONDS = [0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 1800, 3600, 21_600];
const REQUEST_SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 5, 30, 300];
const MAX_LABELLED_QUEUES = 1000;
/** The label of all further queues together. No queue has this name, and only a token for all queues reaches it. */
export const THE_REST = "*";

export type Tally = Record<JobEvent, number>;

const noJobs = (): Tally => ({
  put: 0,
  reserved: 0,
  acknowledged: 0,
  released: 0,
  buried: 0,
  timedOut: 0,
  dropped: 0,
  scheduled: 0,
  skipped: 0,
});

/** What this gateway has seen happen since it started. */
export class Recorder {
  /** By label. Plain numbers, because a labelled counter would hash its labels for every job. */
  readonly tallies = new Map<string, Tally>();

  readonly waits = new Distribution(WAIT_SECONDS);
  /** By operation. */
  readonly timings = new Map<string, Distribution>();

  readonly errors = new Counter({
    name: "jobgate_request_errors_total",
    help: "Requests that were refused or failed.",
    labelNames: ["status"],
    registers: [],
  });

  /** A queue gets its label with its first job, so that looking at unused names uses none up. */
  readonly meterOf = (queue: string): Meter => {
    let tally: Tally | undefined;
    return {
      count: (event, jobs) => {
        if (jobs === 0) return;
        tally ??= this.tallies.get(this.labelOf(queue))!;
        tally[event] += jobs;
      },
      waited: (ms) => this.waits.observe(ms / 1000),
    };
  };

  answered(operation: string, status: number, ms: number): void {
    if (!this.timings.has(operation)) this.timings.set(operation, new Distribution(REQUEST_SECONDS));
    this.timings.get(operation)!.observe(ms / 1000);
    if (status >= 400) this.errors.inc({ status });
  }

  /** Of all labels, or of one queue: zeros if it has had no job yet, and nothing if it can get no label. */
  talliesOf(queue: string | undefined): [string, Tally][] {
    if (queue === undefined) return [...this.tallies];
    const tally = this.tallies.get(queue) ?? (this.tallies.size < MAX_LABELLED_QUEUES && noJobs());
    return tally ? [[queue, tally]] : [];
  }

  labelOf(queue: string): string {
    if (this.tallies.has(queue)) return queue;
    const label = this.tallies.size < MAX_LABELLED_QUEUES ? queue : THE_REST;
    if (!this.tallies.has(label)) this.tallies.set(label, noJobs());
    return label;
  }
}
