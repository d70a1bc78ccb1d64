import { randomUUID } from "node:crypto";
import { isRefusal } from "../../backends/refusals.ts";
import { type NamedRecord, OUTBOX, type RecordWrite } from "../../backends/store.ts";
import type { Mount } from "../mount.ts";
import type { Queue } from "../queue.ts";
import { create } from "../records.ts";
import type { Router } from "../router.ts";
import { isOnePut, type Message, type Outgoing, serializeMessage } from "./message.ts";
import { Relay } from "./relay.ts";

/** Other gateways leave a new entry to the one that wrote it for this long. */
const HEAD_START_MS = 2000;
/** Each meeting means that another relay has taken a step, so a few are enough. */
const MAX_MEETINGS = 5;

/** What an entry is for, and how its name starts. The stores' own notices are named for their event. */
export type Purpose = "put" | "followUp" | "move" | "record";

export const purposeOf = ({ name }: NamedRecord): string => name.slice(0, name.indexOf("."));

/** The write of a new entry in a queue's outbox. It belongs in the commit of the step that the entry follows from. */
export function newEntry(source: Queue, purpose: Purpose, value: string): RecordWrite {
  const address = { queue: source.name, kind: OUTBOX, name: `${purpose}.${randomUUID()}` };
  return create(address, value, source.mount.now() + HEAD_START_MS);
}

/** An entry that puts jobs, on any queues and backends. */
export function entryFor(
  source: Queue,
  { jobs, pastMaxLength }: Pick<Message, "jobs" | "pastMaxLength">,
  purpose: Purpose,
): RecordWrite {
  const [{ queue, backend }] = jobs as [Outgoing];
  const isTogether = backend === source.mount.identity && source.mount.backend.store!.areTogether(queue, source.name);
  const inOneCommit = isTogether && isOnePut(jobs);
  return newEntry(source, purpose, serializeMessage({ jobs, pastMaxLength, inOneCommit }));
}

/**
 * Puts the jobs of an entry and removes it. Gives their ids, or nothing if another gateway did it. If it rejects, the
 * entry stays, and is tried again when it is due. `ownMarkers` are those that were written with it, one for each queue.
 */
export async function relay(
  router: Router,
  first: NamedRecord,
  mount: Mount,
  ownMarkers?: NamedRecord[],
): Promise<string[] | undefined> {
  let entry: NamedRecord | undefined = first;
  for (let meetings = 1; entry; meetings++) {
    try {
      return await new Relay(router, entry, mount).run(meetings === 1 ? ownMarkers : undefined);
    } catch (error) {
      if (meetings === MAX_MEETINGS || !isRefusal(error, "record_changed")) throw error;
      const current: NamedRecord | undefined = await mount.getRecord(entry);
      // Whoever wrote it anew has claimed or postponed it.
      if (current && current.version !== entry.version) throw error;
      entry = current;
    }
  }
}
