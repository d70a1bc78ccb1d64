import type { Result } from "../../errors/problem.ts";
import type { Counts, Paged, PeekQuery } from "../backend.ts";
import type { Job } from "../job.ts";
import { refusal } from "../refusals.ts";
import { SLICE } from "./layout.ts";
import type { Ledger } from "./ledger.ts";
import { bodyBytes } from "./record.ts";
import { type Position, readCursor, walk, writeCursor } from "./walk.ts";

export function counts(queue: Ledger): Counts {
  const { ready, delayed, reserved, buried, keys } = queue.header;
  const oldestReadyAgeMs = ready > 0 ? queue.ages.oldestMs(queue.now) : 0;
  return { ready, delayed, reserved, buried, keys, dropped: queue.dropped, paused: queue.paused, oldestReadyAgeMs };
}

export function peek(queue: Ledger, { state, key, cursor, limit, maxBytes }: PeekQuery): Result<Paged<Job>> {
  let last: Position | undefined = cursor === undefined ? undefined : readCursor(cursor, state);
  if (cursor !== undefined && !last) return refusal("bad_cursor");
  const items: Job[] = [];
  let bytes = 0;
  let passedOver = 0;
  for (const position of walk(queue, state, key, last)) {
    const job = queue.jobs.read(position.seq)!;
    const wanted = key === undefined || job.key === key;
    if (wanted) bytes += bodyBytes(job);
    const ends = wanted ? items.length >= limit || (items.length > 0 && bytes > maxBytes) : passedOver++ === SLICE;
    if (ends) return { items, next: writeCursor(last!) };
    if (wanted) items.push(queue.show(job));
    last = position;
  }
  return { items };
}
