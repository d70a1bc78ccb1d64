import type { NewJob } from "../../backends/job.ts";
import { isRefusal } from "../../backends/refusals.ts";
import type { NamedRecord, RecordWrite } from "../../backends/store.ts";
import { ignoreProblem, Problem } from "../../errors/problem.ts";
import { linkJobs } from "../flows/links.ts";
import type { Mount } from "../mount.ts";
import { roomIn } from "../operations/counts.ts";
import type { CommitOptions, Queue } from "../queue.ts";
import { remove, update, written } from "../records.ts";
import type { Router } from "../router.ts";
import { checkCanHold, withDelayFromTime } from "./can-hold.ts";
import { Marker } from "./marker.ts";
import { type Message, needsLink, parseMessage, positionsByQueue, serializeMessage } from "./message.ts";
import { retryDelayMs } from "./retry-delay.ts";

/** How long other gateways leave an entry to the one that is putting its jobs onto beanstalkd or Kestrel. */
const CLAIM_MS = 10_000;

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
      if (this.#message.inOneCommit) {
        if (this.#source.isTogetherWith(parts[0]!.target)) return await this.#putInOneCommit(parts[0]!);
        await this.#rewrite({ value: serializeMessage({ ...this.#message, inOneCommit: false }) });
      }
      return await (ownMarkers ? this.#putWithOwnMarkers(parts, ownMarkers) : this.#putWithMarkers(parts));
    } catch (error) {
      if (isRefusal(error, "record_changed")) throw error;
      await this.#postpone(retryDelayMs(this.entry.queue, Date.now() - this.#message.createdAt)).catch(ignoreProblem);
      throw error;
    }
  }

  #parts(): Part[] {
    return [...positionsByQueue(this.#message.jobs)].map(([name, positions]) => ({
      target: this.router.queueAt(this.#message.jobs[positions[0]!]!.backend, name),
      positions,
      jobs: positions.map((position) => this.#message.jobs[position]!.job),
    }));
  }

  async #putInOneCommit({ target, jobs }: Part): Promise<string[]> {
    const records = [remove(this.entry)];
    const options = await this.#optionsFor(target, jobs);
    const stored = await despiteConflicts(jobs, (put) => target.commit({ records, put }, options));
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
    const putInTurn = async (some: Part[]): Promise<void> => {
      for (const part of some) {
        const marker = await opened[parts.indexOf(part)]!;
        const own = marker.ids ?? (await this.#put(part, marker));
        for (const [index, position] of part.positions.entries()) ids[position] = own[index]!;
      }
    };
    // A pending job takes up room until all of its flow is put. If queues that can be full were not filled in one order,
    // two flows could each hold the room that the other needs, for ever.
    const inOrder = this.#message.jobs.some(needsLink) ? parts.filter(({ target }) => target.policy.maxLength > 0) : [];
    inOrder.sort((one, other) => (one.target.name < other.target.name ? -1 : 1));
    const atOnce = parts.filter((part) => !inOrder.includes(part));
    await allEnded([putInTurn(inOrder), ...atOnce.map((part) => putInTurn([part]))]);
    const markers = await Promise.all(opened);
    const markerOf = new Map(parts.map(({ target }, at) => [target.name, markers[at]!]));
    await allEnded(linkJobs(this.router, this.#message.jobs, ids, markerOf));
    return ids;
  }

  async #put({ target, jobs }: Part, marker: Marker): Promise<string[]> {
    if (target.mount.backend.store) {
      const options = await this.#optionsFor(target, jobs);
      return despiteConflicts(jobs, (put) => marker.put(put, options));
    }
    // The queue may have been on a store when the entry was written.
    for (const job of jobs) checkCanHold(target, job);
    const ids = (await target.put(jobs.map(withDelayFromTime))).map(({ id }) => id);
    await marker.notePut(ids);
    return ids;
  }

  /** If `maxLength` has been lowered below the number of the jobs, they could never fit, so any room will do. */
  async #optionsFor(target: Queue, jobs: NewJob[]): Promise<CommitOptions> {
    const { maxLength } = target.policy;
    const neverFit = maxLength > 0 && jobs.length > maxLength;
    return { pastMaxLength: this.#message.pastMaxLength || (neverFit && (await roomIn(target)) > 0) };
  }

  #ending(ids: string[]): RecordWrite[] {
    const { answer } = this.#message;
    const removal = remove({ ...this.entry, version: undefined });
    if (!answer) return [removal];
    const value = [answer.value, ...ids].join("\n");
    return [removal, { ...update(answer, { value }), expect: undefined }];
  }

  #postpone(ms: number): Promise<void> {
    return this.#rewrite({ dueAt: this.#source.mount.now() + Math.round(ms) });
  }

  async #rewrite(changes: { value?: string; dueAt?: number }): Promise<void> {
    const write = update(this.entry, changes);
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
