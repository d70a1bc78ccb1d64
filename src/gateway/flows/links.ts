import type { Job, Outcome } from "../../backends/job.ts";
import { isRefusal } from "../../backends/refusals.ts";
import type { Change, NamedRecord } from "../../backends/store.ts";
import { readExtras, writeExtras } from "../jobs/extras.ts";
import type { Mount } from "../mount.ts";
import { SLICE_JOBS } from "../operations/scan.ts";
import type { Marker } from "../outbox/marker.ts";
import { needsLink, type Outgoing, positionsByQueue } from "../outbox/message.ts";
import type { Queue } from "../queue.ts";
import { remove } from "../records.ts";
import type { Router } from "../router.ts";

// The jobs of a flow know each other by id, and ids exist only once the jobs are put. So each job that waits, or is
// waited for, is put pending. It needs one signal for each job in its `after`, and a last one that links it.

interface Waiter {
  queue: string;
  id: string;
  signal: number;
}

/** What a job that others wait for has as its `notify`. */
interface Awaited {
  name: string;
  waiters: Waiter[];
}

export function waitersOf({ notify }: Job): Waiter[] {
  return notify ? (JSON.parse(notify) as Awaited).waiters : [];
}

/** Links the jobs of each queue in one step. */
export function linkJobs(
  router: Router,
  jobs: Outgoing[],
  ids: string[],
  markers: Map<string, Marker>,
): Promise<void>[] {
  const waiters = jobs.map((): Waiter[] => []);
  for (const [position, { queue, after = [] }] of jobs.entries()) {
    for (const [signal, awaited] of after.entries()) waiters[awaited]!.push({ queue, id: ids[position]!, signal });
  }

  function awaitedAt(position: number): Awaited {
    const { name, notify } = jobs[position]!;
    return notify ? JSON.parse(notify) : { name: name!, waiters: waiters[position]! };
  }

  function linkOf(position: number): Change {
    const { job, after = [] } = jobs[position]!;
    const shown = after.map((other) => ({ name: jobs[other]!.name!, queue: jobs[other]!.queue, id: ids[other]! }));
    const awaited = awaitedAt(position);
    return {
      action: "signal",
      id: ids[position]!,
      signal: after.length,
      notify: awaited.waiters.length > 0 ? JSON.stringify(awaited) : undefined,
      extras: shown.length > 0 ? writeExtras({ ...readExtras(job), after: shown }) : undefined,
    };
  }

  return [...positionsByQueue(jobs)].map(async ([queue, positions]) => {
    const marker = markers.get(queue)!;
    const linked = positions.filter((position) => needsLink(jobs[position]!));
    while (linked.length > 0 && !marker.isLinked) {
      await marker.link(linked.map(linkOf)).catch(async (error) => {
        if (!isRefusal(error, "job_not_found")) throw error;
        // It was removed before it knew whom to tell.
        const [gone] = linked.splice(error.particulars.item ?? 0, 1) as [number];
        const awaited = awaitedAt(gone);
        await signalAll(router, awaited.waiters, buryReason(awaited.name, queue, ids[gone]!, "cancelled"));
      });
    }
  });
}

/** Acts on the notice that a job has ended for which others wait. A signal counts once, so this may be repeated. */
export async function passOnEnd(router: Router, notice: NamedRecord, mount: Mount): Promise<void> {
  const [outcome, id] = notice.name.split(/\.(.*)/) as [Outcome, string];
  const { name, waiters }: Awaited = JSON.parse(notice.value);
  await signalAll(router, waiters, outcome === "completed" ? undefined : buryReason(name, notice.queue, id, outcome));
  await router.queueOn(mount, notice.queue).commit({ records: [remove(notice)] });
}

function buryReason(name: string, queue: string, id: string, outcome: Outcome): string {
  return `it waited for "${name}" (job ${id} of queue ${queue}), which was ${outcome}`;
}

async function signalAll(router: Router, waiters: Waiter[], buryReason: string | undefined): Promise<void> {
  const sending = [...positionsByQueue(waiters)].map(async ([name, positions]) => {
    let signals = positions.map((position): Change => {
      const { id, signal } = waiters[position]!;
      return { action: "signal", id, signal, buryReason };
    });
    // A pending job stays where it was put, even if its queue has been routed to another backend since.
    const routed = router.mountOf(name);
    for (const mount of router.stores.toSorted((one, other) => Number(other === routed) - Number(one === routed))) {
      signals = await sendSignals(router.queueOn(mount, name), signals);
    }
  });
  await Promise.all(sending);
}

/** Gives back those whose job is not there. */
async function sendSignals(queue: Queue, signals: Change[]): Promise<Change[]> {
  const unheard: Change[] = [];
  for (let first = 0; first < signals.length; first += SLICE_JOBS) {
    const slice = signals.slice(first, first + SLICE_JOBS);
    const refusals = await queue.change(slice);
    const failure = refusals.find((refusal) => refusal && !isRefusal(refusal, "job_not_found"));
    if (failure) throw failure;
    unheard.push(...slice.filter((_, index) => refusals[index]));
  }
  return unheard;
}
