import type { Job, Outcome } from "../../backends/job.ts";
import { isRefusal } from "../../backends/refusals.ts";
import type { Change, NamedRecord } from "../../backends/store.ts";
import { Coalescer } from "../../batching/coalescer.ts";
import type { Mount } from "../mount.ts";
import { SLICE_JOBS } from "../operations/scan.ts";
import { positionsByQueue } from "../outbox/message.ts";
import type { Queue } from "../queue.ts";
import { remove } from "../records.ts";
import type { Router } from "../router.ts";

// Telling the jobs that wait for another that it has ended. A signal counts once, so all of this may be repeated.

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
  awaited: Awaited;
}

interface Notice {
  record: NamedRecord;
  ended: Ended;
}

export function waitersOf({ notify }: Job): Waiter[] {
  return notify ? (JSON.parse(notify) as Awaited).waiters : [];
}

/** Acts on the notices of jobs that have ended, many at a time. */
export class EndNotices {
  #batches = new Map<string, Coalescer<Notice, undefined>>();

  constructor(private readonly router: Router) {}

  passOn(record: NamedRecord, mount: Mount): Promise<undefined> {
    const [outcome, id] = record.name.split(".") as [Outcome, string];
    const ended: Ended = { queue: record.queue, id, outcome, awaited: JSON.parse(record.value) };
    // Only notices for the same queues go together, so a queue that is down holds up no others.
    const route = [mount.name, record.queue, ...new Set(ended.awaited.waiters.map(({ queue }) => queue))].join(" ");
    let batch = this.#batches.get(route);
    if (!batch) {
      const source = this.router.queueOn(mount, record.queue);
      batch = new Coalescer((notices) => this.#send(source, notices), queueMicrotask);
      this.#batches.set(route, batch);
    }
    return batch.add({ record, ended }, 1, 0);
  }

  async #send(source: Queue, notices: Notice[]): Promise<undefined[]> {
    this.#batches = new Map();
    await signalWaiters(
      this.router,
      notices.map(({ ended }) => ended),
    );
    // A job ends once, so its notice can't have been written anew.
    await source.commit({ records: notices.map(({ record }) => remove({ ...record, version: undefined })) });
    return notices.map(() => undefined);
  }
}

export async function signalWaiters(router: Router, ended: Ended[]): Promise<void> {
  const owed = signalsOwedBy(ended);
  const sending = [...positionsByQueue(owed)].map(async ([queue, positions]) => {
    let changes = positions.map((position) => owed[position]!.change);
    // A pending job stays where it was put, even if its queue has been routed to another backend since.
    const routed = router.mountOf(queue);
    for (const mount of router.stores.toSorted((one, other) => Number(other === routed) - Number(one === routed))) {
      changes = await sendSignals(router.queueOn(mount, queue), changes);
    }
  });
  await Promise.all(sending);
}

/** One change for each waiter, so that a job which waits for hundreds is written once. */
function signalsOwedBy(ended: Ended[]): { queue: string; change: Change }[] {
  const owed = new Map<string, { queue: string; change: Extract<Change, { action: "signal" }> }>();
  for (const end of ended) {
    for (const { queue, id, signal } of end.awaited.waiters) {
      const waiter = owed.get(`${queue} ${id}`) ?? { queue, change: { action: "signal", id, signals: [] } };
      waiter.change.signals.push(signal);
      if (end.outcome !== "completed") waiter.change.buryReason ??= buryReason(end);
      owed.set(`${queue} ${id}`, waiter);
    }
  }
  return [...owed.values()];
}

function buryReason({ queue, id, outcome, awaited }: Ended): string {
  return `it waited for "${awaited.name}" (job ${id} of queue ${queue}), which was ${outcome}`;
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
