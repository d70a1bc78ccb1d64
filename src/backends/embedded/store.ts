import { Problem } from "../../errors/problem.ts";
import type { Store } from "../store.ts";
import type { Engine } from "./engine.ts";
import { dueRecords, earliestOfEachKind, getRecord, listRecords } from "./state/named-records.ts";

export const RECORD_WRITTEN = "record";

/** Reads go through the committer too, so that they see the calls made before them, and nothing that isn't synced. */
export function openStore(engine: Engine): Store {
  const { db, committer, dueQueues } = engine;
  return {
    getRecord: (address) => committer.run(() => getRecord(db, address)),
    async listRecords(query) {
      const page = await committer.run(() => listRecords(db, query));
      if (page instanceof Problem) throw page;
      return page;
    },
    watchRecords: (changed) => engine.listen(RECORD_WRITTEN, changed),
    async due() {
      while (!dueQueues.isLoaded) await committer.run(() => dueQueues.loadSlice(db));
      const records = await committer.run(() => earliestOfEachKind(db));
      const now = Date.now();
      return { now, queues: dueQueues.dueBy(now), records };
    },
    dueRecords: (kind, limit) => committer.run(() => dueRecords(db, kind, limit)),
    areTogether: () => true,
  };
}
