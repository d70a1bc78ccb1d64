import type { Job, Outcome } from "../../backends/job.ts";
import { isRefusal } from "../../backends/refusals.ts";
import type { Change, NamedRecord } from "../../backends/store.ts";
import { readExtras } from "../jobs/extras.ts";
import type { Mount } from "../mount.ts";
import { SLICE_JOBS } from "../operations/scan.ts";
import type { Marker } from "../outbox/marker.ts";
import { needsLink, type Outgoing, positionsByQueue } from "../outbox/message.ts";
import type { Queue } from "../queue.ts";
import { remove } from "../records.ts";
import type { Router } from "../router.ts";

// The jobs of a flow know each other by id, and ids exist only once the jobs are put. If all go to one queue, its store
// fills them in. Else each job that waits, or is waited for, is put pending. It needs one signal for each job in its
// `after`, and a last one that links it.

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

interface Ended {
  queue: string;
  id: string;
  outcome: Outcome;
}

export function waitersOf({ notify }: Job): Waiter[] {
  return notify ? (JSON.parse(notify) as Awaited).waiters : [];
}

/** For each job, the positions of those that wait for it, and the signal that it owes each. */
function waitersByPosition(jobs: Outgoing[]): [position: number, signal: number][][] {
  const waiters = jobs.map((): [number, number][] => []);
  for (const [position, { after = [] }] of jobs.entries()) {
    for (const [signal, awaited] of after.entries()) waiters[awaited]!.push([position, signal]);
  }
  return waiters;
}

/** What the job at a position is to know of the others. */
function textsOf(
  jobs: Outgoing[],
  position: number,
  waiters: [position: number, signal: number][],
  idAt: (position: number) => string | number,
): { notify: string | undefined; extras: string | undefined } {
  const { job, name, after = [], notify } = jobs[position]!;
  const shown = after.map((other) => ({ name: jobs[other]!.name!, queue: jobs[other]!.queue, id: idAt(other) }));
  const told = waiters.map(([other, signal]) => ({ queue: jobs[other]!.queue, id: idAt(other), signal }));
  return {
    notify: told.length > 0 ? JSON.stringify({ name, waiters: told }) : notify,
    extras: shown.length > 0 ? JSON.stringify({ after: shown, ...readExtras(job) }) : undefined,
  };
}

/** Makes a flow of one queue a single put. Each id is a distance, until the store replaces it. */
export function linkWithinQueue(jobs: Outgoing[]): Outgoing[] {
  return waitersByPosition(jobs).map((waiters, position) => {
    const { queue, backend, job, after } = jobs[position]!;
    if (after) {
      const { notify, extras = job.extras } = textsOf(jobs, position, waiters, (other) => other - position);
      job.signals = after.length;
      job.extras = extras;
      job.links = { notify, waiters: waiters.map(([other, signal]) => [other - position, signal]) };
    }
    return { queue, backend, job };
  });
}

export function holdUntilLinked(jobs: Outgoing[]): Outgoing[] {
  for (const { job, after } of jobs) if (after) job.signals = after.length + 1;
  return jobs;
}

/** Links the jobs of each queue in one step, once all are put. */
export function linkJobs(
  router: Router,
  jobs: Outgoing[],
  ids: string[],
  markers: Map<string, Marker>,
): Promise<void>[] {
  const waiters = waitersByPosition(jobs);

  function linkOf(position: number): Extract<Change, { action: "signal" }> {
    const texts = textsOf(jobs, position, waiters[position]!, (other) => ids[other]!);
    return { action: "signal", id: ids[position]!, signals: [jobs[position]!.after?.length ?? 0], ...texts };
  }

  return [...positionsByQueue(jobs)].map(async ([queue, positions]) => {
    const marker = markers.get(queue)!;
    const links = positions.filter((position) => needsLink(jobs[position]!)).map(linkOf);
    while (links.length > 0 && !marker.isLinked) {
      await marker.link(links).catch(async (error) => {
        if (!isRefusal(error, "job_not_found")) throw error;
        // It was removed before it knew whom to tell.
        const { id, notify } = links.splice(error.particulars.item ?? 0, 1)[0]!;
        if (notify) await signalAll(router, notify, { queue, id, outcome: "cancelled" });
      });
    }
  });
}

/** Acts on the notice that a job has ended for which others wait. A signal counts once, so this may be repeated. */
export async function passOnEnd(router: Router, notice: NamedRecord, mount: Mount): Promise<void> {
  const [outcome, id] = notice.name.split(/\.(.*)/) as [Outcome, string];
  await signalAll(router, notice.value, { queue: notice.queue, id, outcome });
  await router.queueOn(mount, notice.queue).commit({ records: [remove(notice)] });
}

function reasonToBury(name: string, { queue, id, outcome }: Ended): string | undefined {
  if (outcome !== "completed") return `it waited for "${name}" (job ${id} of queue ${queue}), which was ${outcome}`;
}

async function signalAll(router: Router, notify: string, ended: Ended): Promise<void> {
  const { name, waiters }: Awaited = JSON.parse(notify);
  const buryReason = reasonToBury(name, ended);
  const sending = [...positionsByQueue(waiters)].map(async ([queue, positions]) => {
    let signals = positions.map((position): Change => {
      const { id, signal } = waiters[position]!;
      return { action: "signal", id, signals: [signal], buryReason };
    });
    // A pending job stays where it was put, even if its queue has been routed to another backend since.
    const routed = router.mountOf(queue);
    for (const mount of router.stores.toSorted((one, other) => Number(other === routed) - Number(one === routed))) {
      signals = await sendSignals(router.queueOn(mount, queue), signals);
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
