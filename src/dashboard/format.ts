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

export function fromNow(time: string): string {
  const seconds = (Date.parse(time) - Date.now()) / 1000;
  if (Math.abs(seconds) < 1) return "now";
  return seconds < 0 ? `${duration(-seconds)} ago` : `in ${duration(seconds)}`;
}

export function size(bytes: number): string {
  const units = ["KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(bytes) / 10), units.length);
  return power < 1 ? counted(bytes, "byte") : `${Number((bytes / 1024 ** power).toFixed(1))} ${units[power - 1]}`;
}
