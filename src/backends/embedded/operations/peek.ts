import type { Result } from "../../../errors/problem.ts";
import type { Paged, PeekQuery } from "../../backend.ts";
import type { Job } from "../../job.ts";
import { refusal } from "../../refusals.ts";
import { parseId } from "../state/ids.ts";
import type { QueueState } from "../state/queue-state.ts";
import { bodyBytes } from "../state/record.ts";
import { show } from "../state/show.ts";
import { formatCursor, parseCursor } from "./job-cursor.ts";
import { walk } from "./walk.ts";

/** lmdb copies the whole of a body to give its start, so this bounds the time of a page of large ones. */
const MOST_READ_BYTES = 64 * 2 ** 20;

export function peek(queue: QueueState, query: PeekQuery): Result<Paged<Job>> {
  const { state, key, cursor, limit, maxBytes, bodyStartBytes = Infinity } = query;
  const from = cursor === undefined ? undefined : parseCursor(cursor, state);
  const mark = query.before === undefined ? Infinity : parseId(query.before);
  if ((cursor !== undefined && !from) || mark === 0) return refusal("bad_cursor");
  const items: Job[] = [];
  let shownBytes = 0;
  let readBytes = 0;
  const last = walk(queue, { state, key, putBefore: mark, enteredBefore: mark }, from, (job) => {
    shownBytes += Math.min(bodyBytes(job), bodyStartBytes);
    if (items.length > 0 && (items.length >= limit || shownBytes > maxBytes || readBytes > MOST_READ_BYTES))
      return false;
    if (bodyStartBytes > 0) readBytes += bodyBytes(job);
    items.push(show(queue, job, bodyStartBytes));
    return true;
  });
  return last ? { items, next: formatCursor(last) } : { items };
}
