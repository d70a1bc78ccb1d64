import { isDeepStrictEqual } from "node:util";
import type { Logger } from "pino";
import type { Stored } from "../../backends/job.ts";
import { isRefusal } from "../../backends/refusals.ts";
import type { NamedRecord, RecordWrite } from "../../backends/store.ts";
import { asProblem, isOutage, Problem } from "../../errors/problem.ts";
import type { ScheduleSettings } from "../../input/schedule.ts";
import { checkTiming, timetableOf } from "../../input/timetable.ts";
import type { Mount } from "../mount.ts";
import { retryOnConflict } from "../operations/conflicts.ts";
import type { Queue } from "../queue.ts";
import { remove } from "../records.ts";
import type { Router } from "../router.ts";
import { catchUp } from "./catch-up.ts";
import { type NamedSchedule, readSchedule, scheduleAddress, tickJobMaker, writeSchedule } from "./schedule.ts";
import { Tick } from "./tick.ts";

/** Each schedule is a named record that falls due at its next tick, so none costs a gateway anything in between. */
export class Schedules {
  readonly #startedAt = performance.now();

  constructor(
    private readonly router: Router,
    private readonly log: Logger,
  ) {}

  async get(queue: Queue, name: string): Promise<NamedSchedule> {
    return readSchedule(await this.#find(queue, name));
  }

  /** Refuses settings that could not tick on this queue. */
  check(queue: Queue, name: string, settings: ScheduleSettings): void {
    checkTiming(settings);
    this.#homeOf(queue);
    if (settings.overlap === "skip") queue.need("byId", "overlap: skip");
    tickJobMaker(queue, name, settings)(Date.now());
  }

  /** The file's schedules come with `fileMark`, a write that goes into the same commit. */
  save(
    queue: Queue,
    name: string,
    settings: ScheduleSettings,
    fileMark?: RecordWrite,
  ): Promise<{ schedule: NamedSchedule; isNew: boolean }> {
    this.check(queue, name, settings);
    return retryOnConflict(queue, `record schedule ${name}`, async () => {
      const record = await this.#read(queue, name);
      return { schedule: await this.#replace(queue, name, record, settings, fileMark), isNew: !record };
    });
  }

  /** Leaves all other settings as they are, even those that somebody saves at the same moment. */
  setPaused(queue: Queue, name: string, paused: boolean): Promise<NamedSchedule> {
    return retryOnConflict(queue, `record schedule ${name}`, async () => {
      const record = await this.#find(queue, name);
      return this.#replace(queue, name, record, { ...readSchedule(record).settings, paused });
    });
  }

  delete(queue: Queue, name: string): Promise<void> {
    return retryOnConflict(queue, `record schedule ${name}`, async () => {
      const record = await this.#find(queue, name);
      checkNotFromFile(readSchedule(record));
      await this.#homeOf(queue).commit({ records: [remove(record)] });
    });
  }

  /** Puts the schedule's job now. That is no tick, and changes nothing of the schedule. */
  async run(queue: Queue, name: string): Promise<Stored> {
    const { settings } = await this.get(queue, name);
    await queue.preparePut();
    return (await queue.put([tickJobMaker(queue, name, settings)(Date.now())]))[0]!;
  }

  /** Handles a record that has fallen due. */
  async tick(record: NamedRecord, mount: Mount): Promise<void> {
    const schedule = await this.#catchUp(readSchedule(record), mount.now());
    const tick = new Tick(record, this.router.queueOn(mount, record.queue));
    try {
      await tick.put(this.router.queue(record.queue), schedule);
    } catch (error) {
      if (isOutage(error) || isRefusal(error, "record_changed")) throw error;
      const { message: reason } = asProblem(error);
      // The limits, or the queue's backend, have changed since the schedule was saved.
      await tick.skip(schedule);
      this.log.warn({ queue: record.queue, schedule: record.name, reason }, "A tick was skipped");
    }
  }

  async #replace(
    queue: Queue,
    name: string,
    record: NamedRecord | undefined,
    settings: ScheduleSettings,
    fileMark?: RecordWrite,
  ): Promise<NamedSchedule> {
    const old = record && readSchedule(record);
    if (old && !fileMark) checkNotFromFile(old);
    if (old && Boolean(old.fromFile) === Boolean(fileMark) && isDeepStrictEqual(old.settings, settings)) return old;
    const home = this.#homeOf(queue);
    const now = home.mount.now();
    const schedule: NamedSchedule = {
      queue: queue.name,
      name,
      settings,
      fromFile: fileMark && true,
      ...progressAfterSave(old && (await this.#catchUp(old, now)), settings, now),
    };
    const write = { ...writeSchedule(schedule, record?.version ?? "", now), announce: true };
    await home.commit({ records: fileMark ? [write, fileMark] : [write] });
    home.meter.count("skipped", schedule.skipped - (old?.skipped ?? 0));
    return schedule;
  }

  #catchUp(schedule: NamedSchedule, now: number): Promise<NamedSchedule> {
    return catchUp(schedule, now, performance.now() - this.#startedAt);
  }

  #homeOf(queue: Queue): Queue {
    return this.router.homeOf(queue, "A schedule");
  }

  #read(queue: Queue, name: string): Promise<NamedRecord | undefined> {
    return this.#homeOf(queue).mount.getRecord(scheduleAddress(queue.name, name));
  }

  async #find(queue: Queue, name: string): Promise<NamedRecord> {
    const record = await this.#read(queue, name);
    if (record) return record;
    throw new Problem("not_found", `Queue "${queue.name}" has no schedule "${name}".`);
  }
}

/** The next tick stays where it is unless the timing changes, and a pause gives up the jobs that are owed. */
function progressAfterSave(
  old: NamedSchedule | undefined,
  settings: ScheduleSettings,
  now: number,
): Pick<NamedSchedule, "nextAt" | "owed" | "last" | "skipped"> {
  const { owed = [], last, skipped = 0 } = old ?? {};
  const timingOf = ({ cron, every, timeZone = "UTC", paused = false }: ScheduleSettings) => [
    cron,
    every,
    timeZone,
    paused,
  ];
  const keepsTime = old && isDeepStrictEqual(timingOf(old.settings), timingOf(settings));
  const nextAt = keepsTime ? old.nextAt : timetableOf(settings, now)(now);
  return settings.paused ? { nextAt, owed: [], last, skipped: skipped + owed.length } : { nextAt, owed, last, skipped };
}

function checkNotFromFile({ fromFile }: NamedSchedule): void {
  if (!fromFile) return;
  throw new Problem("wrong_state", "This schedule stands in the configuration file. Change it there, and send SIGHUP.");
}
