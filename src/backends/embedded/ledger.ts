import type { Effect, Rules } from "../backend.ts";
import type { Job, State } from "../job.ts";
import { Ages } from "./ages.ts";
import { type Header, loadHeader, saveHeader } from "./header.ts";
import { Jobs } from "./jobs.ts";
import { type Db, table } from "./layout.ts";
import { Lines } from "./lines.ts";
import { spell } from "./numeral.ts";
import { type JobRecord, NO_PROGRESS } from "./record.ts";
import { SortedSet } from "./sorted-set.ts";
import type { Store } from "./store.ts";

/** What to tell once a call is committed. */
export class News {
  readonly effects: Record<Effect, number> = { timedOut: 0, buried: 0, dropped: 0 };
  readonly followedSeqs: number[] = [];
  wakes = false;
}

/**
 * One queue, for a run of calls within one transaction. It keeps the jobs, their indexes and their counts in step, and
 * knows no rules.
 */
export class Ledger {
  readonly db: Db;
  readonly header: Header;
  readonly jobs: Jobs;
  readonly lines: Lines;
  readonly ages: Ages;
  /** The jobs of each other state by their `time`, and under `ttl` the waiting ones by their `expiresAt`. */
  readonly timed: Record<Exclude<State, "ready"> | "ttl", SortedSet>;

  // Of the current call.
  now = Date.now();
  news = new News();

  readonly #storedHeader: Header;

  constructor(
    readonly store: Store,
    readonly name: string,
    readonly rules: Rules,
  ) {
    const { db } = store;
    this.db = db;
    this.#storedHeader = loadHeader(store, name);
    this.header = { ...this.#storedHeader };
    this.jobs = new Jobs(db, name);
    this.lines = new Lines(db, name, this.header, rules.keyConcurrency);
    this.ages = new Ages(db, name);
    this.timed = {
      delayed: new SortedSet(db, [name, table.delayed]),
      reserved: new SortedSet(db, [name, table.reserved]),
      buried: new SortedSet(db, [name, table.buried]),
      ttl: new SortedSet(db, [name, table.ttl]),
    };
  }

  beginCall(): void {
    this.now = Date.now();
    this.news = new News();
  }

  get paused(): boolean {
    return this.header.pausedUntil > this.now;
  }

  get dropped(): number {
    return this.header.droppedUntil > this.now ? this.header.dropped : 0;
  }

  /** Takes a job out of its state's indexes. It may then be changed, and must `enter` a state or be removed. */
  leave(job: JobRecord): void {
    const state = job.state as State;
    this.header[state]--;
    if (state === "ready") {
      this.lines.delete(job);
      this.ages.count(job.readyAt, -1);
    } else {
      this.timed[state].delete(job.time, job.seq);
    }
    if (canExpire(job)) this.timed.ttl.delete(job.expiresAt, job.seq);
  }

  /** Stores a job in a state as of `time`: when it became ready, falls due, runs out or was buried. */
  enter(job: JobRecord, state: State, time: number): void {
    const { header } = this;
    job.state = state;
    job.time = state === "ready" ? 0 : time;
    if (state === "ready" || state === "delayed") job.readyAt = time;
    header[state]++;
    if (state === "ready") {
      this.lines.add(job);
      this.ages.count(time, 1);
    } else {
      this.timed[state].add(time, job.seq);
    }
    if (state === "delayed" || state === "reserved") header.dueAt = Math.min(header.dueAt, time);
    if (canExpire(job)) {
      this.timed.ttl.add(job.expiresAt, job.seq);
      header.dueAt = Math.min(header.dueAt, job.expiresAt);
    }
    this.jobs.write(job.seq, job);
    if (state !== "buried") this.news.wakes = true;
    if (job.keepMs > 0) this.news.followedSeqs.push(job.seq);
  }

  show(job: JobRecord): Job {
    return {
      id: spell(job.seq),
      state: job.state,
      body: typeof job.body === "number" ? this.db.getBinary([this.name, table.bodies, job.seq])! : job.body,
      contentType: job.contentType,
      priority: job.priority,
      key: job.key,
      attempts: job.attempts,
      ttrMs: job.ttrMs,
      keepMs: job.keepMs,
      meta: job.meta,
      createdAt: job.createdAt,
      readyAt: job.readyAt,
      reservedUntil: job.state === "reserved" ? job.time : 0,
      buriedAt: job.state === "buried" ? job.time : 0,
      expiresAt: job.expiresAt,
      reason: job.reason,
      progress: job.progress === NO_PROGRESS ? undefined : job.progress,
    };
  }

  /** Writes what was held back. */
  close(): void {
    this.jobs.flush();
    this.lines.flush();
    this.ages.flush();
    for (const set of Object.values(this.timed)) set.flush();
    saveHeader(this.store, this.name, this.#storedHeader, this.header, this.now);
  }
}

export const canExpire = (job: JobRecord): boolean =>
  job.expiresAt > 0 && (job.state === "ready" || job.state === "delayed");
