import type { Ask, Taken } from "../../backend.ts";
import type { Reserved } from "../../job.ts";
import { fullAt, nextDeliveryAt, spend } from "../state/bucket.ts";
import { firstScore } from "../state/counters.ts";
import { formatId } from "../state/ids.ts";
import type { QueueState } from "../state/queue-state.ts";
import { bodyBytes, type JobRecord } from "../state/record.ts";
import { show } from "../state/show.ts";
import { reserve } from "./transitions.ts";

export function serveAsks(queue: QueueState, asks: Ask[], caughtUp: boolean): Taken {
  if (!caughtUp) return { jobs: asks.map(() => []), nextDueMs: 0 };
  const jobs: Reserved[][] = [];
  let hasNoMore = queue.paused;
  for (const ask of asks) {
    const taken: Reserved[] = hasNoMore ? [] : serve(queue, ask);
    hasNoMore = taken.length === 0;
    jobs.push(taken);
  }
  if (!hasNoMore) return { jobs };
  // This answer tells all that a wake would.
  queue.announcements.wakes = false;
  return { jobs, nextDueMs: nextDueMs(queue) };
}

export function handOut(queue: QueueState, job: JobRecord, ttrMs: number | undefined, worker = ""): Reserved {
  reserve(queue, job, ttrMs, worker);
  const reserved = show(queue, job) as Reserved;
  reserved.receipt = formatId(job.receipt);
  return reserved;
}

/** The limit that keeps the whole queue from giving a job. */
export function queueLimit({ header, rules, now }: QueueState): "concurrency" | "rate" | undefined {
  if (rules.concurrency && header.reserved >= rules.concurrency) return "concurrency";
  return nextDeliveryAt(header.bucket, rules.rate) > now ? "rate" : undefined;
}

function serve(queue: QueueState, ask: Ask): Reserved[] {
  const { header, rules } = queue;
  const taken: Reserved[] = [];
  let bytes = 0;
  while (taken.length < ask.max) {
    const lines = queue.lines.nextInTurn(ask.round ? ask.max : 1);
    for (const line of lines) {
      if (queueLimit(queue)) return taken;
      const job = queue.jobs.read(line.jobs.firstSeq)!;
      bytes += bodyBytes(job);
      if (bytes > ask.maxBytes && taken.length > 0) return taken;
      taken.push(handOut(queue, job, ask.ttrMs, ask.worker));
      queue.lines.noteDelivery(line.key);
      if (!rules.rate) continue;
      spend(header.bucket, rules.rate, queue.now);
      header.bucketFullAt = fullAt(header.bucket, rules.rate);
    }
    if (lines.length === 0 || ask.round) break;
  }
  return taken;
}

/** How long until time alone may give a reserve a job. */
function nextDueMs(queue: QueueState): number | undefined {
  const { header, now } = queue;
  const times = [firstScore(header.heads.reserved), firstScore(header.heads.delayed)];
  queue.lines.placeChanged();
  if (queue.paused) {
    times.push(header.pausedUntil);
  } else if (header.ready > 0) {
    if (queueLimit(queue) === "rate") times.push(nextDeliveryAt(header.bucket, queue.rules.rate));
    else if (header.keysAtRate > 0) times.push(header.lineTimerAt);
    // A key's slot may be held by a waiting job, whose ttl will free it.
    if (header.keysAtConcurrency > 0) times.push(firstScore(header.heads.ttl));
  }
  const dueAt = Math.min(...times);
  return dueAt === Infinity ? undefined : Math.max(dueAt - now, 0);
}
