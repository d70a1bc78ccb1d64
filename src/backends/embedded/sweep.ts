import type { Sweep, Swept } from "../backend.ts";
import { kick, remove } from "./changes.ts";
import { forgetSlice } from "./kept.ts";
import { SLICE } from "./layout.ts";
import type { Ledger } from "./ledger.ts";
import { type Position, readCursor, walk, writeCursor } from "./walk.ts";

/** The cursor of a sweep that removes all it meets, and so starts each slice at the front. */
const FRONT = "front";

export function sweep(queue: Ledger, what: Sweep): Swept {
  if (what.action === "forget") return forget(queue);
  const { state, key } = what;
  const max = what.action === "kick" ? what.max : Infinity;
  const [cursor = FRONT, lastBurial = lastBurialOf(queue)] = what.cursor?.split("~") ?? [];

  const slice: Position[] = [];
  for (const position of walk(queue, state, key, readCursor(cursor, state))) {
    // Workers may bury kicked jobs as fast as they come, and the kick would never end.
    if (state === "buried" && position.score > Number(lastBurial)) break;
    if (slice.push(position) === SLICE) break;
  }

  let count = 0;
  for (const { seq } of slice) {
    if (count >= max) break;
    const job = queue.jobs.read(seq)!;
    if (key !== undefined && job.key !== key) continue;
    if (what.action === "kick") kick(queue, job);
    else remove(queue, job, "cancelled");
    count++;
  }
  if (slice.length < SLICE || count >= max) return { count };
  return { count, next: `${state === "ready" ? FRONT : writeCursor(slice.at(-1)!)}~${lastBurial}` };
}

function lastBurialOf(queue: Ledger): number {
  return queue.header.buried > 0 ? queue.timed.buried.firstOfLastScore().score : 0;
}

function forget(queue: Ledger): Swept {
  Object.assign(queue.header, { pausedUntil: 0, dropped: 0, droppedUntil: 0 });
  queue.news.wakes = true;
  return forgetSlice(queue) ? { count: 0, next: FRONT } : { count: 0 };
}
