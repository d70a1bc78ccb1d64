import type { Schedule, ScheduleOptions } from "../../client/browser.ts";
import { writer } from "../connection.ts";
import { unlessMissing } from "../errors.ts";

// The API saves a schedule whole, whether or not there is one of that name.

/** Changes the schedule as it is now, so that what the page doesn't show, or another has just changed, stays. */
export async function changeSchedule(
  { queue, name }: Schedule,
  changes: (current: Schedule) => Partial<ScheduleOptions>,
): Promise<void> {
  const current = await writer.schedule(queue, name);
  const { cron, every, timeZone, job, catchUp, overlap, paused } = current;
  await writer.setSchedule(queue, name, { cron, every, timeZone, job, catchUp, overlap, paused, ...changes(current) });
}

export async function createSchedule(queue: string, name: string, settings: ScheduleOptions): Promise<void> {
  if (await writer.schedule(queue, name).catch(unlessMissing)) {
    throw new Error(`The queue ${queue} already has a schedule named ${name}. Edit that one, or choose another name.`);
  }
  await writer.setSchedule(queue, name, settings);
}
