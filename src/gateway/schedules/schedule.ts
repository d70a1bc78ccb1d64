import type { NewJob } from "../../backends/job.ts";
import type { NamedRecord, RecordAddress, RecordWrite } from "../../backends/store.ts";
import { decode } from "../../input/encoding.ts";
import type { ScheduleSettings } from "../../input/schedule.ts";
import { type Timetable, timetableOf } from "../../input/timetable.ts";
import { jobMaker } from "../jobs/new-job.ts";
import type { Queue } from "../queue.ts";
import { overwrite, splitIds } from "../records.ts";

export const SCHEDULE = "schedule";

/** A schedule as its record holds it. It is stored, so fields may only be added. */
export interface Schedule {
  settings: ScheduleSettings;
  fromFile?: true;
  /** The first tick that has not been dealt with. A clock that is set back a little leaves it, and repeats no tick. */
  nextAt: number;
  /** Ticks that have come, and whose jobs are still to be put. */
  owed: number[];
  last?: { at: number; id?: string };
  skipped: number;
  /** By the store's clock. */
  writtenAt?: number;
}

export interface NamedSchedule extends Schedule {
  queue: string;
  name: string;
}

export const scheduleAddress = (queue: string, name: string): RecordAddress => ({ queue, kind: SCHEDULE, name });

/** The commit of a tick appends the ids of its jobs to the JSON, each on a line. */
export function readSchedule({ queue, name, value }: NamedRecord): NamedSchedule {
  const [json, ids] = splitIds(value);
  const schedule: NamedSchedule = { ...JSON.parse(json), queue, name };
  if (ids) schedule.last!.id = ids.at(-1);
  return schedule;
}

/** `version` is that of the record as it was read, or "" if there was none. */
export function writeSchedule(
  schedule: NamedSchedule,
  version: string,
  now: number,
  dueAt = dueAtOf(schedule),
): RecordWrite {
  const { queue, name, ...stored } = schedule;
  const value = JSON.stringify({ ...stored, writtenAt: now });
  return { ...overwrite(scheduleAddress(queue, name), value, dueAt), expect: version };
}

function dueAtOf({ settings, owed, nextAt }: Schedule): number {
  return settings.paused ? 0 : (owed[0] ?? nextAt);
}

export function timetableFor({ settings, nextAt }: Schedule): Timetable {
  return timetableOf(settings, nextAt);
}

/** Gives the function that makes a tick's job, with the queue's defaults as they are now. */
export function tickJobMaker(queue: Queue, name: string, { job }: ScheduleSettings): (at: number) => NewJob {
  const { body, encoding, contentType, meta, ...options } = job;
  const make = jobMaker(queue, options);
  const bytes = decode(body, encoding, "job.body");
  const keepsMeta = queue.mount.kind.features.has("meta");
  return (at) =>
    make({
      body: bytes,
      contentType,
      meta: keepsMeta ? { ...meta, schedule: name, "scheduled-at": new Date(at).toISOString() } : meta,
    });
}
