import { Problem, type Result } from "../../errors/problem.ts";
import type { NewJob, Stored } from "../job.ts";
import { queueFull, refusal } from "../refusals.ts";
import { trim } from "./changes.ts";
import { putBytes, table } from "./layout.ts";
import type { Ledger } from "./ledger.ts";
import { spell } from "./numeral.ts";
import { newRecord } from "./record.ts";
import { type Original, Repeats, scoped } from "./repeats.ts";
import { find } from "./time.ts";

interface Verdict {
  seq: number;
  duplicateBy?: "idempotency" | "unique";
}

/** About what a job's record and index entries take, on pages that are half full. */
const OVERHEAD_BYTES = 1024;

export function putGroups(queue: Ledger, groups: NewJob[][]): Result<Result<Stored[]>[]> {
  const { room, health } = queue.store;
  let bytes = 0;
  for (const jobs of groups) for (const job of jobs) bytes += job.body.length + job.meta.length + OVERHEAD_BYTES;
  if (!room.take(bytes)) return health.full("its disk has almost no room");

  const repeats = new Repeats(queue);
  const results = groups.map((jobs) => {
    const verdicts = judge(queue, repeats, jobs);
    if (verdicts instanceof Problem) return verdicts;
    return jobs.map((job, item) => {
      const { seq, duplicateBy } = verdicts[item]!;
      if (job.idempotency && duplicateBy !== "idempotency") repeats.add(job.key, job.idempotency, seq);
      if (!duplicateBy) put(queue, job, seq);
      return { id: spell(seq), duplicate: duplicateBy !== undefined };
    });
  });
  repeats.flush();
  queue.store.saveSequence();
  return results;
}

/** Decides on every job of a group before any is stored, so that a refusal leaves nothing to undo. */
function judge(queue: Ledger, repeats: Repeats, jobs: NewJob[]): Result<Verdict[]> {
  const verdicts: Verdict[] = [];
  // What the group's own earlier jobs will have stored.
  let originals: Map<string, Original> | undefined;
  let twins: Map<string, number> | undefined;
  let added = 0;
  for (const [item, { key, unique, idempotency }] of jobs.entries()) {
    const once = idempotency ? `${idempotency.position} ${scoped(key, idempotency.key)}` : "";
    const original = idempotency && (originals?.get(once) ?? repeats.find(key, idempotency));
    if (original) {
      if (original.digest !== idempotency.digest) return refusal("idempotency_conflict", item);
      verdicts.push({ seq: original.seq, duplicateBy: "idempotency" });
      continue;
    }
    const twin = unique === "" ? undefined : (twins?.get(scoped(key, unique)) ?? untriedTwin(queue, key, unique));
    const seq = twin ?? queue.store.nextSeq();
    verdicts.push({ seq, duplicateBy: twin ? "unique" : undefined });
    if (!twin) added++;
    if (unique !== "") twins = (twins ?? new Map()).set(scoped(key, unique), seq);
    if (idempotency) originals = (originals ?? new Map()).set(once, { seq, digest: idempotency.digest });
  }
  const { maxLength } = queue.rules;
  const overflows = maxLength > 0 && added > 0 && queue.header.ready + queue.header.delayed + added > maxLength;
  return overflows ? queueFull(maxLength, jobs.length) : verdicts;
}

function untriedTwin(queue: Ledger, key: string, unique: string): number | undefined {
  const seq = queue.db.get([queue.name, table.unique, key, unique])?.[0] as number | undefined;
  return seq && find(queue, seq)?.attempts === 0 ? seq : undefined;
}

function put(queue: Ledger, job: NewJob, seq: number): void {
  const { db, name, now } = queue;
  const record = newRecord(seq, job, now);
  if (typeof record.body === "number") putBytes(db, [name, table.bodies, seq], job.body);
  if (job.unique !== "") db.put([name, table.unique, job.key, job.unique], [seq]);
  queue.enter(record, job.delayMs > 0 ? "delayed" : "ready", now + job.delayMs);
  if (job.delayMs === 0) trim(queue, job.key);
}
