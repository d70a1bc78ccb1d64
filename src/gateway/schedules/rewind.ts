import type { NamedRecord, RecordWrite } from "../../backends/store.ts";
import { CORRECTION_MS } from "../due/clock-correction.ts";
import { readSchedule, timetableFor, writeSchedule } from "./schedule.ts";

/** Makes a schedule tick from now on, if it was last written at a time that is still far off. */
export function rewindSchedule(record: NamedRecord, now: number): RecordWrite | undefined {
  const schedule = readSchedule(record);
  if (!(schedule.writtenAt! > now + CORRECTION_MS)) return undefined;
  const timetable = timetableFor(schedule);
  const first = timetable(now);
  const nextAt = first === schedule.last?.at ? timetable(first) : first;
  const owed = schedule.owed.filter((at) => at <= now);
  return writeSchedule({ ...schedule, nextAt, owed }, record.version, now);
}
