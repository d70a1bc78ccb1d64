import type { Ask, Taken } from "../backend.ts";
import type { Reserved } from "../job.ts";
import { reserve } from "./changes.ts";
import { SLICE } from "./layout.ts";
import type { Ledger } from "./ledger.ts";
import type { Line } from "./lines.ts";
import { spell } from "./numeral.ts";
import { bodyBytes, type JobRecord } from "./record.ts";
import { dropIfExpired, nextDueMs } from "./time.ts";

/** How many more expired jobs and misplaced lines a call may clear out of its way. */
interface Patience {
  left: number;
}

export function serveAsks(queue: Ledger, asks: Ask[]): Taken {
  const patience = { left: SLICE };
  const jobs: Reserved[][] = [];
  let exhausted = queue.paused;
  for (const ask of asks) {
    const taken: Reserved[] = exhausted ? [] : serve(queue, ask, patience);
    exhausted = taken.length === 0;
    jobs.push(taken);
  }
  if (!exhausted) return { jobs };
  // This answer tells all that a wake would.
  queue.news.wakes = false;
  return { jobs, nextDueMs: patience.left > 0 ? nextDueMs(queue) : 0 };
}

export function handOut(queue: Ledger, job: JobRecord, ttrMs: number | undefined): Reserved {
  reserve(queue, job, ttrMs);
  const reserved = queue.show(job) as Reserved;
  reserved.receipt = spell(job.receipt);
  return reserved;
}

function serve(queue: Ledger, ask: Ask, patience: Patience): Reserved[] {
  const taken: Reserved[] = [];
  let bytes = 0;
  while (taken.length < ask.max && patience.left > 0) {
    const lines = queue.lines.servable(ask.round ? ask.max : 1);
    for (const line of lines) {
      const job = headOf(queue, line, patience);
      if (!job) continue;
      bytes += bodyBytes(job);
      if (bytes > ask.maxBytes && taken.length > 0) return taken;
      taken.push(handOut(queue, job, ask.ttrMs));
      queue.lines.sendToBack(line.key);
    }
    if (lines.length === 0 || (ask.round && taken.length > 0)) break;
  }
  return taken;
}

function headOf(queue: Ledger, line: Line, patience: Patience): JobRecord | undefined {
  while (patience.left > 0 && queue.lines.canServe(line)) {
    const job = queue.jobs.read(line.jobs.first()!.seq)!;
    if (!dropIfExpired(queue, job)) return job;
    patience.left--;
  }
  patience.left--;
  return undefined;
}
