import { Problem, type Result } from "../../../errors/problem.ts";
import type { Stored } from "../../job.ts";
import { refusal } from "../../refusals.ts";
import { type Commit, OUTBOX } from "../../store.ts";
import { IdempotencyRecords } from "../state/idempotency.ts";
import { formatId } from "../state/ids.ts";
import { setRecord, versionOf } from "../state/named-records.ts";
import type { QueueState } from "../state/queue-state.ts";
import { checkChange, makeChange } from "./change.ts";
import { checkGroup, storeGroup, takeRoom } from "./put.ts";
import { checkDelete, makeDeletes } from "./settle.ts";

/** Checks every part against the queue as it is, and only then makes them. */
export function commit(
  queue: QueueState,
  { records, changes = [], deletes = [], put = [] }: Commit,
  stateOf: (name: string) => QueueState,
): Result<Stored[]> {
  const { db, room, health } = queue.shared;
  if (records.some((write) => write.expect !== undefined && write.expect !== versionOf(db, write))) {
    return refusal("record_changed");
  }
  for (const [item, change] of changes.entries()) {
    const why = checkChange(queue, change);
    if (why) return refusal(why, item);
  }
  for (const item of deletes) {
    const refused = checkDelete(queue, item);
    if (refused) return refused;
  }
  const idempotency = new IdempotencyRecords(queue);
  const verdicts = checkGroup(queue, idempotency, put);
  if (verdicts instanceof Problem) return verdicts;
  const full = takeRoom(queue, [
    ...changes.flatMap((change) => (change.action === "replace" ? change.job : [])),
    ...put,
  ]);
  if (full) return full;
  const valueBytes = records.reduce((sum, { next }) => sum + (next?.value?.length ?? 0), 0);
  const use = deletes.length > 0 ? "results" : "history";
  if (valueBytes > 0 && !room.take(use, valueBytes)) return health.full("its disk has no room");

  for (const write of records) {
    const { next, appendIds: span } = write;
    const named = span ? verdicts.slice(span.first, span.first + span.count) : [];
    const ids = named.map(({ seq }) => `\n${formatId(seq)}`).join("");
    const added = setRecord(db, write, next && ids ? { ...next, value: next.value + ids } : next);
    if (write.kind === OUTBOX && added !== 0) stateOf(write.queue).header.outbox += added;
  }
  for (const change of changes) makeChange(queue, change);
  makeDeletes(queue, deletes);
  const stored = storeGroup(queue, idempotency, put, verdicts);
  idempotency.save();
  return stored;
}
