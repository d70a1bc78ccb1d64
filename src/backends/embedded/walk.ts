import type { State } from "../job.ts";
import type { Ledger } from "./ledger.ts";
import type { Line, Place } from "./lines.ts";
import type { Entry } from "./sorted-set.ts";

/** Where a job stands in the listing of its state. A ready one also has its line, as that stood then. */
export interface Position extends Entry {
  line?: { key: string; place: Place };
}

/**
 * A state's jobs in the order of its listing. Only ready jobs are stored by key, so the caller picks a key's jobs out
 * of the other states. The queue must not change while this is read.
 */
export function* walk(queue: Ledger, state: State, key: string | undefined, from?: Position): Generator<Position> {
  if (state !== "ready") return yield* queue.timed[state].after(from);
  queue.lines.flush();
  const begun = key ?? from?.line?.key;
  if (begun !== undefined) yield* walkLine(queue.lines.of(begun), from);
  if (key !== undefined) return;
  // A line that was served since the last page has moved back, and would be listed again.
  for (const line of queue.lines.after(from?.line?.place)) if (line.key !== begun) yield* walkLine(line);
}

function* walkLine({ key, place, jobs }: Line, from?: Position): Generator<Position> {
  const line = from?.line ?? { key, place: place! };
  for (const entry of jobs.after(from)) yield { ...entry, line };
}

export function writeCursor({ score, seq, line }: Position): string {
  const ofLine = line ? [...line.place, Buffer.from(line.key).toString("base64url")] : [];
  return [score, seq, ...ofLine].join(".");
}

const timedCursor = /^\d{1,16}\.\d{1,16}$/;
const readyCursor = /^(\d{1,16}\.){5}[\w-]{0,300}$/;

/** Gives nothing for text that isn't a cursor of this state. */
export function readCursor(cursor: string, state: State): Position | undefined {
  if (!(state === "ready" ? readyCursor : timedCursor).test(cursor)) return undefined;
  const parts = cursor.split(".");
  const [score, seq, ...place] = parts.slice(0, 5).map(Number) as [number, number, ...Place];
  if (state !== "ready") return { score, seq };
  return { score, seq, line: { key: Buffer.from(parts[5]!, "base64url").toString(), place } };
}
