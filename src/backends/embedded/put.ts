import { asBinary } from "lmdb";
import { Problem, type Result } from "../../problem.ts";
import type { NewJob, Stored } from "../backend.ts";
import { refusal } from "../refusals.ts";
import { trim } from "./changes.ts";
import { keepIdempotency, readIdempotency } from "./kept.ts";
import { table } from "./layout.ts";
import type { Ledger } from "./ledger.ts";
import { newRecord } from "./record.ts";
import { hasRoomFor } from "./room.ts";
import { find } from "./time.ts";
import type { Tuple } from "./tuple.ts";

interface Verdict {
  seq: number;
  duplicateBy?: "idempotency" | "unique";
}

/** About what a job's record and index entries take, on pages that are half full. */
const OVERHEAD_BYTES = 1024;

export function putGroups(queue: Ledger, groups: NewJob[][]): Result<Result<Stored[]>[]> {
  const { db, dir, health } = queue.store;
  let bytes = 0;
  for (const jobs of groups) for (const job of jobs) bytes += job.body.length + job.meta.length + OVERHEAD_BYTES;
  if (!hasRoomFor(db, dir, bytes)) return health.full("its disk has almost no room");

  const results = groups.map((jobs) => {
    const verdicts = judge(queue, jobs);
    return verdicts instanceof Problem ? verdicts : jobs.map((job, item) => put(queue, job, verdicts[item]!));
  });
  queue.store.saveSequence();
  return results;
}

/** Decides on every job of a group before any is stored, so that a refusal leaves nothing to undo. */
function judge(queue: Ledger, jobs: NewJob[]): Result<Verdict[]> {
  const verdicts: Verdict[] = [];
  let earlier: Map<string, { seq: number; digest?: string }> | undefined;
  let added = 0;
  for (const [item, { key, unique, idempotency }] of jobs.entries()) {
    if (!idempotency && unique === "") {
      verdicts.push({ seq: queue.store.nextSeq() });
      added++;
      continue;
    }
    earlier ??= new Map();
    const idempotencyName = JSON.stringify([key, idempotency?.key, "idempotency"]);
    const repeated = idempotency && (earlier.get(idempotencyName) ?? readIdempotency(queue, key, idempotency));
    if (repeated) {
      if (repeated.digest !== idempotency.digest) return refusal("idempotency_conflict", item);
      verdicts.push({ seq: repeated.seq, duplicateBy: "idempotency" });
      continue;
    }
    const uniqueName = JSON.stringify([key, unique]);
    const twin = unique === "" ? undefined : (earlier.get(uniqueName)?.seq ?? untriedTwin(queue, key, unique));
    const seq = twin ?? queue.store.nextSeq();
    verdicts.push(twin ? { seq, duplicateBy: "unique" } : { seq });
    if (!twin) added++;
    earlier.set(uniqueName, { seq }).set(idempotencyName, { seq, digest: idempotency?.digest });
  }
  const { maxLength } = queue.rules;
  const overflows = maxLength > 0 && added > 0 && queue.header.ready + queue.header.delayed + added > maxLength;
  return overflows ? refusal("queue_full") : verdicts;
}

function untriedTwin(queue: Ledger, key: string, unique: string): number | undefined {
  const seq = queue.db.get([queue.name, table.unique, key, unique])?.[0] as number | undefined;
  return seq && find(queue, seq)?.attempts === 0 ? seq : undefined;
}

function put(queue: Ledger, job: NewJob, { seq, duplicateBy }: Verdict): Stored {
  const { db, name, now } = queue;
  if (job.idempotency && duplicateBy !== "idempotency") keepIdempotency(queue, job.key, job.idempotency, seq);
  if (duplicateBy) return { id: String(seq), duplicate: true };

  const record = newRecord(seq, job, now);
  if (typeof record.body === "number") db.put([name, table.bodies, seq], asBinary(job.body) as unknown as Tuple);
  if (job.unique !== "") db.put([name, table.unique, job.key, job.unique], [seq]);
  queue.enter(record, job.delayMs > 0 ? "delayed" : "ready", now + job.delayMs);
  if (job.delayMs === 0) trim(queue, job.key);
  return { id: String(seq), duplicate: false };
}
