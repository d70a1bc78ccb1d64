import type { Counts } from "../../backend.ts";
import type { QueueState } from "../state/queue-state.ts";
import { queueLimit } from "./reserve.ts";

export function counts(queue: QueueState): Counts {
  const { ready, delayed, reserved, buried, pending, outbox, keys, pausedUntil } = queue.header;
  const { dropped, paused, oldestReadyAgeMs } = queue;
  const counts: Counts = { ready, delayed, reserved, buried, pending, outbox, keys, dropped, paused, oldestReadyAgeMs };
  if (paused && pausedUntil < Infinity) counts.pausedUntil = pausedUntil;
  const limit = heldBy(queue);
  if (limit) counts.heldBy = limit;
  return counts;
}

/** The limit that holds ready jobs back, if any does. */
function heldBy(queue: QueueState): Counts["heldBy"] {
  const { header } = queue;
  if (header.ready === 0) return undefined;
  const limit = queueLimit(queue);
  if (limit) return limit;
  if (header.keysAtRate > 0) return "keyRate";
  return header.keysAtConcurrency > 0 ? "keyConcurrency" : undefined;
}
