import { SLICE } from "../disk/layout.ts";
import { firstScore } from "../state/counters.ts";
import type { QueueState } from "../state/queue-state.ts";
import { expire, fallDue, timeOut } from "./transitions.ts";

const steps = [
  { set: "reserved", change: timeOut },
  { set: "delayed", change: fallDue },
  { set: "ttl", change: expire },
] as const;

/** Moves a slice of what is due, and returns whether that was all of it. */
export function advance(queue: QueueState): boolean {
  let left = SLICE;
  for (const step of steps) {
    const set = queue.sets[step.set];
    while (firstScore(set.head) <= queue.now) {
      if (left-- === 0) return false;
      step.change(queue, queue.jobs.read(set.firstSeq)!);
    }
  }
  return queue.lines.catchUp();
}
