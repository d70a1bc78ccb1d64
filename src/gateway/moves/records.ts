import { isRefusal } from "../../backends/refusals.ts";
import type { NamedRecord } from "../../backends/store.ts";
import type { Mount } from "../mount.ts";
import { newEntry } from "../outbox/outbox.ts";
import type { Queue } from "../queue.ts";
import { create, remove, written } from "../records.ts";
import type { Router } from "../router.ts";

// Moving a queue's named records to the store that keeps them now. Each goes through the outbox, so a schedule never
// stands in two stores, where it would tick twice.

export async function moveRecords(router: Router, source: Queue, kind: string): Promise<void> {
  const { name: queue, mount } = source;
  const moveOne = async (record: NamedRecord | undefined): Promise<void> => {
    if (!record) return;
    const entry = newEntry(source, "record", JSON.stringify(record));
    try {
      await source.commit({ records: [{ ...remove(record), announce: true }, entry] });
    } catch (error) {
      if (!isRefusal(error, "record_changed")) throw error;
      return moveOne(await mount.getRecord(record));
    }
    await relayRecord(router, written(entry), mount);
  };
  for await (const records of mount.records(kind, queue)) await Promise.all(records.map(moveOne));
}

export async function relayRecord(router: Router, entry: NamedRecord, mount: Mount): Promise<void> {
  const record: NamedRecord = JSON.parse(entry.value);
  const home = router.homeOf(router.queue(record.queue), "A record");
  await home.commit({ records: [{ ...create(record, record.value, record.dueAt), announce: true }] }).catch((error) => {
    // The one that is there is this one, or was saved later.
    if (!isRefusal(error, "record_changed")) throw error;
  });
  await router.queueOn(mount, entry.queue).commit({ records: [remove({ ...entry, version: undefined })] });
}
