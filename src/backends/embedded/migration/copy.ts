import { Health } from "../../health.ts";
import { table } from "../disk/layout.ts";
import type { Lmdb } from "../disk/lmdb.ts";
import { Engine } from "../engine.ts";
import { keepOutcome } from "../state/outcomes.ts";
import type { QueueState } from "../state/queue-state.ts";
import { NEW_SLOT, NO_SLOT } from "../state/record.ts";
import { takeUnique } from "../state/unique.ts";
import { type Item, lastSequence, openFormat1, readItems } from "./format-1.ts";

const ITEMS_PER_COMMIT = 10_000;
const BYTES_PER_COMMIT = 16 * 2 ** 20;
/** Nobody is waiting for an answer, so a slow disk may take its time. */
const TIMEOUT_MS = 3_600_000;

/** Copies all that a file of format 1 holds into the empty store of `dir`. It doesn't change that file. */
export async function copyFormat1(file: string, dir: string, lmdb: Lmdb): Promise<void> {
  const old = openFormat1(file);
  try {
    lmdb.putSync([table.sequence], [lastSequence(old)]);
    const engine = new Engine(lmdb, dir, new Health("embedded"), TIMEOUT_MS);
    try {
      for (const items of inCommits(readItems(old))) {
        await engine.committer.run(() => {
          for (const item of items) store(engine.stateOf(item.queue), item);
        });
      }
      // Only the file is kept, so nothing may be left in the journal.
      await engine.committer.commitJournal();
    } finally {
      await engine.close();
    }
  } finally {
    await old.close();
  }
}

function* inCommits(all: Iterable<Item>): Generator<Item[]> {
  let items: Item[] = [];
  let bytes = 0;
  for (const item of all) {
    bytes += item.bytes;
    if (items.push(item) < ITEMS_PER_COMMIT && bytes < BYTES_PER_COMMIT) continue;
    yield items;
    [items, bytes] = [[], 0];
  }
  yield items;
}

function store(queue: QueueState, item: Item): void {
  const { db, name } = queue;
  switch (item.is) {
    case "header": {
      const { pausedUntil, dropped, droppedUntil } = item;
      Object.assign(queue.header, { pausedUntil, dropped, droppedUntil });
      break;
    }
    case "job": {
      const { job } = item;
      // Format 1 counted a job in work towards its key only while `keyConcurrency` was set.
      if (job.state === "reserved" && job.key !== "" && job.slot === NO_SLOT) job.slot = NEW_SLOT;
      if (job.slot !== NO_SLOT) queue.lines.countSlot(job.key, 1);
      queue.reenter(job);
      break;
    }
    case "turn":
      queue.lines.sendToBack(item.key);
      break;
    case "body":
      db.putBytes([table.bodies, name, item.seq], item.body);
      break;
    case "unique":
      takeUnique(queue, item, item.seq);
      break;
    case "idempotency": {
      const key = [table.idempotency, name, item.key, item.idempotencyKey];
      db.put(key, item.record);
      queue.shared.expiry.schedule(key, item.record[0] as number);
      break;
    }
    case "outcome":
      keepOutcome(queue, item.job, item.result);
      break;
    default:
      item satisfies never;
  }
}
