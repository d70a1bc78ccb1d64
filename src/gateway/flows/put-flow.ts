import { hash } from "node:crypto";
import { isRefusal, queueFull, refusal } from "../../backends/refusals.ts";
import { type NamedRecord, OUTBOX, type RecordAddress, type RecordWrite } from "../../backends/store.ts";
import { ignoreProblem, Problem } from "../../errors/problem.ts";
import type { Mount } from "../mount.ts";
import { roomIn } from "../operations/counts.ts";
import { Marker } from "../outbox/marker.ts";
import { isOnePut, type Outgoing, positionsByQueue, serializeMessage } from "../outbox/message.ts";
import { newEntry, relay } from "../outbox/outbox.ts";
import type { Queue } from "../queue.ts";
import { create, remove, splitIds, update, withIdsOf, written } from "../records.ts";
import type { Router } from "../router.ts";

/** The kind of record that remembers a flow's idempotency key. */
export const FLOW = "flow";
/** A commit has room for 1,000 records. */
const MAX_OWN_MARKERS = 900;
const CHECK_AGAIN_MS = 60_000;

/** What a repeat of a flow is known by. */
export interface FlowKey {
  key: string;
  /** Stands for the jobs: a repeat with another digest is a conflict. */
  digest: string;
}

/** The first line of such a record. The flow's ids follow, once it has them. */
interface Remembered {
  digest: string;
  /** The name of the flow's outbox entry, if it needed one. */
  entry?: string;
}

/** Records a flow, and puts its jobs. Gives no ids if some of the jobs can only follow later. */
export async function putFlow(router: Router, jobs: Outgoing[], flowKey?: FlowKey): Promise<string[] | undefined> {
  if (jobs.length === 0) return [];
  const queues = [...new Set(jobs.map(({ queue }) => queue))].map((name) => router.queue(name));
  const onStore = queues.find(({ mount }) => mount.backend.store);
  const home = onStore ?? router.homeOf(queues[0]!, "A flow");
  try {
    if (onStore && isOnePut(jobs)) return await putAtOnce(home, jobs, flowKey);
    return await putThroughOutbox(router, home, queues, jobs, flowKey);
  } catch (error) {
    if (!flowKey || !(error instanceof Problem) || error.code === "outcome_unknown" || !home.mount.health.up)
      throw error;
    // Few flows are repeats, so the key is looked up only now. A repeat needs no room, and no other backend.
    const earlier = await home.mount.getRecord(addressOf(home, flowKey));
    if (earlier) return repeat(router, home, earlier, flowKey);
    if (isRefusal(error, "record_changed")) return putFlow(router, jobs, flowKey);
    throw error;
  }
}

async function putAtOnce(queue: Queue, jobs: Outgoing[], flowKey: FlowKey | undefined): Promise<string[]> {
  const put = jobs.map(({ job }) => job);
  const stored = flowKey
    ? queue.mount.pending(put.length, queue.commit({ records: [withIdsOf(put, remember(queue, flowKey))], put }))
    : queue.put(put);
  return (await stored).map(({ id }) => id);
}

async function putThroughOutbox(
  router: Router,
  home: Queue,
  queues: Queue[],
  jobs: Outgoing[],
  flowKey: FlowKey | undefined,
): Promise<string[] | undefined> {
  await checkRoom(router, jobs);
  const entry = newEntry(home, "put", "");
  const memory = flowKey && remember(home, flowKey, entry.name);
  entry.next!.value = serializeMessage({ jobs, answer: memory && written(memory) });
  const markers = markersFor(home, queues, entry);
  await home.commit({ records: [entry, ...(markers ?? []), ...(memory ? [memory] : [])] });
  return finish(
    router,
    home,
    written(entry),
    memory,
    markers?.map((marker) => written(marker)),
  );
}

function addressOf(home: Queue, { key }: FlowKey): RecordAddress {
  return { queue: home.name, kind: FLOW, name: hash("sha256", key, "base64url") };
}

function remember(home: Queue, flowKey: FlowKey, entry?: string): RecordWrite {
  const remembered: Remembered = { digest: flowKey.digest, entry };
  const forgetAt = home.mount.now() + home.policy.idempotencyWindowMs;
  return create(addressOf(home, flowKey), JSON.stringify(remembered), forgetAt);
}

function recall({ queue, value }: NamedRecord): { digest: string; ids?: string[]; entry?: RecordAddress } {
  const [heading, ids] = splitIds(value);
  const { digest, entry }: Remembered = JSON.parse(heading);
  return ids ? { digest, ids } : { digest, entry: { queue, kind: OUTBOX, name: entry! } };
}

/** A flow's key is forgotten after the idempotency window, but not while the flow is still on its way. */
export async function forgetFlow(router: Router, record: NamedRecord, mount: Mount): Promise<void> {
  const { entry } = recall(record);
  const isOnItsWay = entry && (await mount.getRecord(entry));
  const write = isOnItsWay ? update(record, { dueAt: mount.now() + CHECK_AGAIN_MS }) : remove(record);
  await router.queueOn(mount, record.queue).commit({ records: [write] });
}

/** Writing the markers with the entry saves three of a flow's seven steps. */
function markersFor(home: Queue, queues: Queue[], entry: RecordAddress): RecordWrite[] | undefined {
  if (queues.length > MAX_OWN_MARKERS || !queues.every((queue) => home.isTogetherWith(queue))) return undefined;
  return queues.map((queue) => Marker.creation(queue, entry, queue.name));
}

async function checkRoom(router: Router, jobs: Outgoing[]): Promise<void> {
  const checks = [...positionsByQueue(jobs)].map(async ([name, { length }]) => {
    const queue = router.queue(name);
    if (!queue.mount.health.up) throw queue.mount.health.unavailable();
    if ((await roomIn(queue)) < length) throw queueFull(queue.policy.maxLength, length);
  });
  await Promise.all(checks);
}

async function repeat(
  router: Router,
  home: Queue,
  record: NamedRecord,
  flowKey: FlowKey,
): Promise<string[] | undefined> {
  const { digest, ids, entry } = recall(record);
  if (digest !== flowKey.digest) throw refusal("idempotency_conflict");
  return ids ?? finish(router, home, await home.mount.getRecord(entry!), record);
}

/** The flow is recorded, so no failure from here on may read as a refusal. */
async function finish(
  router: Router,
  { mount }: Queue,
  entry: NamedRecord | undefined,
  memory: RecordAddress | undefined,
  markers?: NamedRecord[],
): Promise<string[] | undefined> {
  const ids = entry && (await relay(router, entry, mount, markers).catch(ignoreProblem));
  if (ids || !memory) return ids;
  // Another gateway may have finished it.
  const record = await mount.getRecord(memory).catch(ignoreProblem);
  return record && recall(record).ids;
}
