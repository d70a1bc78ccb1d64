import type { NewJob } from "../../backends/job.ts";
import { isRefusal } from "../../backends/refusals.ts";
import type { NamedRecord, RecordWrite } from "../../backends/store.ts";
import { ignoreProblem, Problem } from "../../errors/problem.ts";
import { linkJobs } from "../flows/links.ts";
import type { Mount } from "../mount.ts";
import type { Queue } from "../queue.ts";
import { remove, update, written } from "../records.ts";
import type { Router } from "../router.ts";
import { checkCanHold, withDelayFromTime } from "./can-hold.ts";
import { Marker } from "./marker.ts";
import { type Message, parseMessage, positionsByQueue } from "./message.ts";

/** How long other gateways leave an entry to the one that is putting its jobs onto beanstalkd or Kestrel. */
const CLAIM_MS = 10_000;
const SHORTEST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;

/** The jobs of a message that go to one queue. */
interface Part {
  target: Queue;
  positions: number[];
  jobs: NewJob[];
}

/** One attempt to put the jobs of an outbox entry, and then remove it. Any number may run at once, on any gateways. */
export class Relay {
  readonly #source: Queue;
  readonly #message: Message;

  constructor(
    private readonly router: Router,
    private entry: NamedRecord,
    mount: Mount,
  ) {
    this.#source = router.queueOn(mount, entry.queue);
    this.#message = parseMessage(entry.value);
  }

  /** Gives the jobs' ids, or nothing if the entry has gone. Is refused with `record_changed` if it meets another. */
  async run(ownMarkers?: NamedRecord[]): Promise<string[] | undefined> {
    try {
      const parts = this.#parts();
      if (ownMarkers) return await this.#putWithOwnMarkers(parts, ownMarkers);
      return await (this.#fitsOneCommit(parts) ? this.#putInOneCommit(parts[0]!) : this.#putWithMarkers(parts));
    } catch (error) {
      if (!isRefusal(error, "record_changed")) await this.#postpone(this.#retryMs()).catch(ignoreProblem);
      throw error;
    }
  }

  #parts(): Part[] {
    return [...positionsByQueue(this.#message.jobs)].map(([name, positions]) => ({
      target: this.router.queue(name),
      positions,
      jobs: positions.map((position) => this.#message.jobs[position]!.job),
    }));
  }

  #fitsOneCommit([part, other]: Part[]): boolean {
    if (!part || other || this.#message.answer || part.jobs.some(({ signals }) => signals)) return false;
    return this.#source.isTogetherWith(part.target);
  }

  async #putInOneCommit({ target, jobs }: Part): Promise<string[]> {
    const records = [remove(this.entry)];
    const stored = await despiteConflicts(jobs, (put) => target.commit({ records, put }, this.#message));
    return stored.map(({ id }) => id);
  }

  /** Markers that were written in one commit with their entry need no opening, and go with it too. */
  async #putWithOwnMarkers(parts: Part[], records: NamedRecord[]): Promise<string[]> {
    const markers = parts.map(({ target }, at) => new Marker(target, records[at]!));
    const ids = await this.#putAndLink(parts, markers);
    await this.#source.commit({ records: [...this.#ending(ids), ...markers.map(({ removal }) => removal)] });
    return ids;
  }

  async #putWithMarkers(parts: Part[]): Promise<string[] | undefined> {
    const keeperOf = (target: Queue): Queue => (target.mount.backend.store ? target : this.#source);
    // A queue that is down doesn't keep the jobs of the others back.
    const markers = parts.map(({ target }) => Marker.open(keeperOf(target), this.entry, target.name));
    await Promise.allSettled(markers);
    const ids = (await this.#stillExists(parts)) ? await this.#putAndLink(parts, markers) : undefined;
    if (ids) await this.#source.commit({ records: this.#ending(ids) });
    // Those that can't be removed now are found when they fall due.
    await Promise.allSettled(markers.map(async (marker) => (await marker).remove()));
    return ids;
  }

  async #stillExists(parts: Part[]): Promise<boolean> {
    if (parts.every(({ target }) => target.mount.backend.store)) {
      return (await this.#source.mount.getRecord(this.entry)) !== undefined;
    }
    // No marker can refuse a second put onto beanstalkd or Kestrel, so only one gateway at a time tries.
    await this.#postpone(CLAIM_MS);
    return true;
  }

  async #putAndLink(parts: Part[], opened: (Marker | Promise<Marker>)[]): Promise<string[]> {
    const ids: string[] = [];
    await allEnded(
      parts.map(async (part, at) => {
        const marker = await opened[at]!;
        const own = marker.ids ?? (await this.#put(part, marker));
        for (const [index, position] of part.positions.entries()) ids[position] = own[index]!;
      }),
    );
    const markers = await Promise.all(opened);
    const markerOf = new Map(parts.map(({ target }, at) => [target.name, markers[at]!]));
    await allEnded(linkJobs(this.router, this.#message.jobs, ids, markerOf));
    return ids;
  }

  async #put({ target, jobs }: Part, marker: Marker): Promise<string[]> {
    if (target.mount.backend.store) return despiteConflicts(jobs, (put) => marker.put(put, this.#message));
    // The queue may have been on a store when the entry was written.
    for (const job of jobs) checkCanHold(target, job);
    const ids = (await target.put(jobs.map(withDelayFromTime))).map(({ id }) => id);
    await marker.notePut(ids);
    return ids;
  }

  #ending(ids: string[]): RecordWrite[] {
    const { answer } = this.#message;
    const removal = remove({ ...this.entry, version: undefined });
    if (!answer) return [removal];
    const value = JSON.stringify({ ...JSON.parse(answer.value), ids });
    return [removal, { ...update(answer, { value }), expect: undefined }];
  }

  /** An entry that has waited long is tried less often. */
  #retryMs(): number {
    return Math.min(Math.max(SHORTEST_RETRY_MS, (Date.now() - this.#message.createdAt) / 4), LONGEST_RETRY_MS);
  }

  async #postpone(ms: number): Promise<void> {
    const write = update(this.entry, { dueAt: Math.round(this.#source.mount.now() + ms) });
    await this.#source.commit({ records: [write] });
    this.entry = written(write, this.entry);
  }
}

/** Nobody is left to hear that an idempotency key was used with another body. It is another job, so it is stored. */
async function despiteConflicts<Answer>(jobs: NewJob[], put: (jobs: NewJob[]) => Promise<Answer>): Promise<Answer> {
  try {
    return await put(jobs);
  } catch (error) {
    if (!(error instanceof Problem) || error.code !== "idempotency_conflict") throw error;
    const item = error.particulars.item ?? 0;
    if (!jobs[item]?.idempotency) throw error;
    return despiteConflicts(jobs.with(item, { ...jobs[item], idempotency: undefined }), put);
  }
}

/** Like `Promise.all`, but leaves no work running when it rejects. */
async function allEnded(work: Promise<void>[]): Promise<void> {
  await Promise.allSettled(work);
  await Promise.all(work);
}
