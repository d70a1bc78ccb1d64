import { hash } from "node:crypto";
import { isRefusal, queueFull, refusal } from "../../backends/refusals.ts";
import { type NamedRecord, OUTBOX, type RecordAddress, type RecordWrite } from "../../backends/store.ts";
import { ignoreProblem } from "../../errors/problem.ts";
import type { Mount } from "../mount.ts";
import { roomIn } from "../operations/counts.ts";
import { Marker } from "../outbox/marker.ts";
import { isOnePut, type Outgoing, positionsByQueue, serializeMessage } from "../outbox/message.ts";
import { entryFor, relay } from "../outbox/outbox.ts";
import type { Queue } from "../queue.ts";
import { create, remove, update, written } from "../records.ts";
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

interface Remembered {
  digest: string;
  /** The name of the flow's outbox entry. */
  entry: string;
  ids?: string[];
}

/** Records a flow, and puts its jobs. Gives no ids if some of the jobs can only follow later. */
export async function putFlow(router: Router, jobs: Outgoing[], flowKey?: FlowKey): Promise<string[] | undefined> {
  if (jobs.length === 0) return [];
  const queues = [...positionsByQueue(jobs).keys()].map((name) => router.queue(name));
  const home = router.homeOf(queues.find(({ mount }) => mount.backend.store) ?? queues[0]!, "A flow");
  const address = flowKey && { queue: home.name, kind: FLOW, name: hash("sha256", flowKey.key) };
  const earlier = address && (await home.mount.getRecord(address));
  if (earlier) return repeat(router, home, earlier, flowKey!);

  if (!flowKey && isOnePut(jobs) && queues[0]!.mount.backend.store) {
    return (await home.put(jobs.map(({ job }) => job))).map(({ id }) => id);
  }
  await checkRoom(router, jobs);
  const entry = entryFor(home, { jobs });
  const markers = markersFor(home, queues, entry);
  const records = [entry, ...(markers ?? [])];
  if (address) {
    const remembered: Remembered = { digest: flowKey.digest, entry: entry.name };
    const memory = create(address, JSON.stringify(remembered), home.mount.now() + home.policy.idempotencyWindowMs);
    entry.next!.value = serializeMessage({ jobs, answer: written(memory) });
    records.push(memory);
  }
  try {
    await home.commit({ records });
  } catch (error) {
    // The same flow was sent twice at once.
    if (isRefusal(error, "record_changed")) return putFlow(router, jobs, flowKey);
    throw error;
  }
  return finish(
    router,
    home,
    written(entry),
    address,
    markers?.map((marker) => written(marker)),
  );
}

/** What an acknowledgement stores for the jobs that are to follow it. */
export function followUpOf(router: Router, jobs: Outgoing[]): string | undefined {
  for (const [name, { length }] of positionsByQueue(jobs)) {
    const { maxLength } = router.queue(name).policy;
    // These would wait for room for ever.
    if (maxLength > 0 && length > maxLength) throw queueFull(maxLength, length);
  }
  return jobs.length > 0 ? serializeMessage({ jobs }) : undefined;
}

/** A flow's key is forgotten after the idempotency window, but not while the flow is still on its way. */
export async function forgetFlow(router: Router, record: NamedRecord, mount: Mount): Promise<void> {
  const isOnItsWay = await mount.getRecord(entryAddress(record));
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
  const { digest, ids }: Remembered = JSON.parse(record.value);
  if (digest !== flowKey.digest) throw refusal("idempotency_conflict");
  return ids ?? finish(router, home, await home.mount.getRecord(entryAddress(record)), record);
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
  return record && (JSON.parse(record.value) as Remembered).ids;
}

function entryAddress({ queue, value }: NamedRecord): RecordAddress {
  return { queue, kind: OUTBOX, name: (JSON.parse(value) as Remembered).entry };
}
