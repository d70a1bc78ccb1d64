import { isRefusal } from "../../backends/refusals.ts";
import type { Change } from "../../backends/store.ts";
import { readExtras } from "../jobs/extras.ts";
import type { Marker } from "../outbox/marker.ts";
import { needsLink, type Outgoing, positionsByQueue } from "../outbox/message.ts";
import type { Router } from "../router.ts";
import { signalWaiters } from "./signals.ts";

// The jobs of a flow know each other by id, and ids exist only once the jobs are put. If all go to one queue, its store
// fills them in. Else each job that waits, or is waited for, is put pending. It needs one signal for each job in its
// `after`, and a last one that links it.

/**
 * A store signals up to so many waiters as it deletes a job. More are told through the outbox, in slices, or one list of
 * acknowledgements could hold the store for a million signals.
 */
const MAX_DIRECT_WAITERS = 16;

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
      const direct = waiters.length <= MAX_DIRECT_WAITERS ? waiters : [];
      job.links = { notify, waiters: direct.map(([other, signal]) => [other - position, signal]) };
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
        if (notify) await signalWaiters(router, [{ queue, id, outcome: "cancelled", awaited: JSON.parse(notify) }]);
      });
    }
  });
}
