import { now } from "./clock.ts";

export const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;

export const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;

export const counted = (count: number, noun: string): string => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

export const capitalised = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

const timeUnits = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
] as const;

/** In its two largest units: "3 h 20 min". */
export function duration(seconds: number): string {
  const at = timeUnits.findIndex(([, size]) => seconds >= size);
  if (at < 0) return seconds > 0 ? "under 1 s" : "0 s";
  const [unit, size] = timeUnits[at]!;
  const [nextUnit, nextSize = size] = timeUnits[at + 1] ?? [];
  const rest = Math.floor((seconds % size) / nextSize);
  return `${whole(Math.floor(seconds / size))} ${unit}${rest > 0 ? ` ${rest} ${nextUnit}` : ""}`;
}

/** For a setting, which must not be rounded: "2 h", but "3,601 s". */
export function exactDuration(seconds: number): string {
  const [unit, size] = timeUnits.find(([, size]) => seconds >= size && seconds % size === 0) ?? ["s", 1];
  return `${(seconds / size).toLocaleString("en")} ${unit}`;
}

export function fromNow(time: string): string {
  const seconds = (Date.parse(time) - now()) / 1000;
  if (Math.abs(seconds) < 1) return "now";
  return seconds < 0 ? `${duration(-seconds)} ago` : `in ${duration(seconds)}`;
}

/** The day and the time on a 24-hour clock, in the browser's time zone unless another is named. */
export function dateAndTime(time: string, timeZone?: string): string {
  const thisYear = new Date(time).getFullYear() === new Date(now()).getFullYear();
  const day = { weekday: "short", day: "numeric", month: "short", year: thisYear ? undefined : "numeric" } as const;
  const clock = { hour: "2-digit", minute: "2-digit", second: "2-digit", timeZoneName: "short" } as const;
  return new Date(time).toLocaleString("en-GB", { ...day, ...clock, timeZone });
}

export function size(bytes: number): string {
  const units = ["KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), units.length);
  return power < 1 ? counted(bytes, "byte") : `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power - 1]}`;
}
