// A position of a walk, as the text that a caller sends back.
import type { Outcome, State } from "../../job.ts";
import type { IndexPosition } from "../state/line.ts";
import type { Position } from "./walk.ts";

export function formatCursor({ score, seq, line }: Position): string {
  const ofLine = line ? [...line.position, Buffer.from(line.key).toString("base64url")] : [];
  return [score, seq, ...ofLine].join(".");
}

const timedCursor = /^\d{1,16}\.\d{1,16}$/;
const readyCursor = /^(\d{1,16}\.){5}[\w-]{0,300}$/;

/** Gives nothing for text that isn't a cursor of this state. */
export function parseCursor(cursor: string, state: State | Outcome): Position | undefined {
  if (!(state === "ready" ? readyCursor : timedCursor).test(cursor)) return undefined;
  const parts = cursor.split(".");
  const [score, seq, ...position] = parts.slice(0, 5).map(Number) as [number, number, ...IndexPosition];
  if (state !== "ready") return { score, seq };
  return { score, seq, line: { key: Buffer.from(parts[5]!, "base64url").toString(), position } };
}
