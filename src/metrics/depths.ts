import type { Counts } from "../backends/backend.ts";
import { states } from "../backends/job.ts";
import type { Gateway } from "../gateway/gateway.ts";
import { listQueues } from "../gateway/listing.ts";
import type { Mount } from "../gateway/mount.ts";
import { crowdedDepths } from "./crowded.ts";
import { type Label, type Labels, THE_REST } from "./labels.ts";
import type { ScrapeRegistry } from "./scrape-registry.ts";

type Depth = Counts & { stranded?: number };

export interface Depths {
  /** Of the queues that hold anything. A name may stand on several backends. */
  byQueue: Map<string, Depth[]>;
  /** The names of the backends that didn't answer. */
  unavailable: Set<string>;
}

const isEmpty = (depth: Depth): boolean =>
  !depth.paused && !depth.outbox && !depth.stranded && states.every((state) => !depth[state]);

export async function readDepths(
  gateway: Gateway,
  labels: Labels,
  visible: (queue: string) => boolean,
  only: string | undefined,
): Promise<Depths> {
  const depths: Depths = { byQueue: new Map(), unavailable: new Set() };
  const crowded = visible(THE_REST) ? await crowdedDepths(gateway, labels) : new Map<Mount, [string, Counts][]>();
  for (const [name, counts] of [...crowded.values()].flat())
    if (!isEmpty(counts)) append(depths.byQueue, name, [counts]);
  const mounts = gateway.mounts.filter((mount) => !crowded.has(mount));
  let cursor: string | undefined;
  do {
    const page = await listQueues(gateway, { cursor, only, mounts }, visible);
    for (const { queue, counts } of page.queues) {
      if (!isEmpty(counts) && !crowded.has(queue.mount)) append(depths.byQueue, queue.name, [counts]);
    }
    for (const name of page.unavailable) depths.unavailable.add(name);
    cursor = page.next;
  } while (cursor !== undefined);
  return depths;
}

function append<Key, Item>(lists: Map<Key, Item[]>, key: Key, items: Item[]): void {
  if (!lists.get(key)?.push(...items)) lists.set(key, [...items]);
}

export function addDepths(registry: ScrapeRegistry, byLabel: Map<Label, Depth[]>): void {
  const gauge = (name: string, help: string) => registry.gauge(`jobgate_queue_${name}`, help, "queue");
  const jobs = registry.gauge("jobgate_queue_jobs", "Jobs in each state.", "queue", "state");
  const age = gauge("oldest_ready_age_seconds", "How long the oldest ready job has waited.");
  const paused = gauge("paused", "1 while the queue is paused.");
  const throttled = gauge("throttled", "1 while a limit holds ready jobs back.");
  const outbox = gauge("outbox_entries", "Flows, follow-ups and moves that are recorded and not yet delivered.");
  const stranded = gauge("stranded_jobs", "Jobs left on a backend that the rules no longer send the queue to.");
  for (const [{ name: queue }, depths] of byLabel) {
    const sum = (of: (depth: Depth) => number | undefined): number =>
      depths.reduce((total, depth) => total + (of(depth) ?? 0), 0);
    for (const state of states) jobs.labels(queue, state).set(sum((depth) => depth[state]));
    age.labels(queue).set(depths.reduce((oldest, depth) => Math.max(oldest, depth.oldestReadyAgeMs ?? 0), 0) / 1000);
    paused.labels(queue).set(sum((depth) => Number(depth.paused)));
    throttled.labels(queue).set(sum((depth) => (depth.heldBy ? 1 : 0)));
    outbox.labels(queue).set(sum((depth) => depth.outbox));
    stranded.labels(queue).set(sum((depth) => depth.stranded));
  }
}

/** Gives each label the counts of its queues. Labels of a backend that is down are left out. */
export function depthsByLabel(
  gateway: Gateway,
  labels: Labels,
  depths: Depths,
  shown: () => Label[],
): Map<Label, Depth[]> {
  const byLabel = new Map<Label, Depth[]>();
  for (const [queue, counts] of depths.byQueue) append(byLabel, labels.of(queue), counts);
  // An emptied queue is listed by no backend, and its chart should fall to zero instead of ending.
  const isKnown = (label: Label): boolean =>
    byLabel.has(label) || !depths.unavailable.has(gateway.mountOf(label.name).name);
  return new Map(
    shown()
      .filter(isKnown)
      .map((label) => [label, byLabel.get(label) ?? []]),
  );
}
