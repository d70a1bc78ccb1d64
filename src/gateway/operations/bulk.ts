import type { Mark } from "../../backends/backend.ts";
import type { State } from "../../backends/job.ts";
import { isRefusal } from "../../backends/refusals.ts";
import type { Change } from "../../backends/store.ts";
import { toMs } from "../../input/fields.ts";
import type { Queue } from "../queue.ts";
import { asRead } from "./changes.ts";
import { count } from "./counts.ts";
import { type FilterOptions, filterOf, needSelection } from "./filter.ts";
import { type Scan, SLICE_JOBS, scanJobs } from "./scan.ts";
import { sweep, type Tally, tallied } from "./sweep.ts";

// Kicking and purging. Each touches only the jobs that were there when it began.

const ALL = 2 ** 32;

export interface KickOptions extends FilterOptions {
  state?: Exclude<State, "ready">;
  max?: number;
  /** Seconds. */
  spread?: number;
  dryRun?: boolean;
}

export interface PurgeOptions extends FilterOptions {
  state: State;
  dryRun?: boolean;
}

/** Gives how many jobs were kicked or, in a dry run, would be. */
export async function kick(queue: Queue, options: KickOptions): Promise<number> {
  const { state = "buried", key, max = ALL, spread } = options;
  queue.need("kick");
  needSelection(queue, state, key);
  if (state === "reserved") queue.need("filters", "Kicking reserved jobs");
  if (spread) queue.need("filters", "spread");
  const filter = filterOf(queue, options);
  if (options.dryRun) return countMatches(queue, { state, key, filter }, max);

  return tallied(queue, async (tally) => {
    const before = await markOf(queue);
    if (!filter && !spread && (state === "buried" || state === "delayed")) {
      return sweep(queue, { action: "kick", state, key, before, max }, tally);
    }
    const scan = { state, key, filter, before };
    if (spread) return kickEvenly(queue, scan, max, toMs(spread), tally);
    for await (const jobs of scanJobs(queue, scan)) {
      const kicks = jobs.map((job): Change => ({ action: "kick", force: true, ...asRead(job) }));
      while (kicks.length > 0 && tally.done < max) await applyAll(queue, kicks.splice(0, max - tally.done), tally);
      if (tally.done === max) return;
    }
  });
}

/** Gives how many jobs were deleted or, in a dry run, would be. */
export async function purge(queue: Queue, options: PurgeOptions): Promise<number> {
  const { state, key } = options;
  // Every backend has reserved jobs to remove, even one that can't show them.
  needSelection(queue, state === "reserved" ? "ready" : state, key);
  const filter = filterOf(queue, options);
  if (options.dryRun) return countMatches(queue, { state, key, filter });

  return tallied(queue, async (tally) => {
    const before = await markOf(queue);
    if (!filter) return sweep(queue, { action: "purge", state, key, before }, tally);
    for await (const jobs of scanJobs(queue, { state, key, filter, before })) {
      const cancels = jobs.map((job): Change => ({ action: "cancel", force: true, ...asRead(job) }));
      await applyAll(queue, cancels, tally);
    }
  });
}

/** How many jobs a bulk operation would touch, up to `max`. */
async function countMatches(queue: Queue, scan: Scan & { state: State }, max = ALL): Promise<number> {
  if (!scan.filter && scan.key === undefined) return Math.min((await count(queue))[scan.state] ?? 0, max);
  let matched = 0;
  for await (const jobs of scanJobs(queue, { ...scan, before: await markOf(queue) })) {
    matched += jobs.length;
    if (matched >= max) return max;
  }
  return matched;
}

export function markOf(queue: Queue): Promise<Mark> {
  return queue.read((driver) => driver.mark());
}

/** The gap between two jobs depends on how many there are, so all are found before any is kicked. */
async function kickEvenly(queue: Queue, scan: Scan, max: number, spreadMs: number, tally: Tally): Promise<void> {
  const targets: ReturnType<typeof asRead>[] = [];
  for await (const jobs of scanJobs(queue, scan)) {
    if (targets.push(...jobs.slice(0, max - targets.length).map(asRead)) === max) break;
  }
  const startsAt = Date.now();
  const timeAt = (position: number): number | undefined =>
    position === 0 ? undefined : startsAt + Math.round((position * spreadMs) / targets.length);
  for (let first = 0; first < targets.length; first += SLICE_JOBS) {
    const kicks = targets
      .slice(first, first + SLICE_JOBS)
      .map((target, index): Change => ({ action: "kick", force: true, at: timeAt(first + index), ...target }));
    await applyAll(queue, kicks, tally);
  }
}

/** A job that has changed or ended since it was read is left alone. */
export async function applyAll(queue: Queue, changes: Change[], tally: Tally): Promise<void> {
  const refusals = await queue.change(changes);
  tally.done += refusals.filter((refusal) => !refusal).length;
  const failure = refusals.find((refusal) => refusal && !isRefusal(refusal, "job_changed", "job_not_found"));
  if (failure) throw failure;
}
