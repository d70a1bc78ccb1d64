import type { Ask, Queue as Driver, Settle } from "../backends/backend.ts";
import type { NewJob, Reserved, Stored } from "../backends/job.ts";
import { type Feature, lacking } from "../backends/kinds.ts";
import { Problem, type Result } from "../errors/problem.ts";
import { Gathering, gatheringLists } from "./gathering.ts";
import type { Meter } from "./meter.ts";
import type { Mount } from "./mount.ts";
import type { Policy } from "./policy.ts";

export interface Take {
  jobs: Reserved[];
  /** With no jobs: how long until time alone may bring one. */
  nextDueMs: number | undefined;
}

/** One queue on one backend, through which the puts, reserves and settlements of a turn travel together. */
export class Queue {
  readonly driver: Driver;
  readonly #puts = gatheringLists((groups: NewJob[][]) => this.#sendPuts(groups));
  readonly #asks = new Gathering((asks: Ask[]) => this.#sendAsks(asks));
  readonly #settles = gatheringLists((items: Settle[]) => this.#sendSettles(items));
  /** A reserve's size is known only afterwards, so the last job's body stands for the next. */
  #usualBodyBytes = 0;

  constructor(
    readonly name: string,
    readonly mount: Mount,
    readonly policy: Policy,
    readonly meter: Meter,
    private readonly putSent: (queue: string) => void,
  ) {
    this.driver = mount.backend.queue(name, policy, (effect, jobs) => meter.count(effect, jobs));
  }

  /** The one place where an option that the backend lacks is refused. */
  need(feature: Feature, option: string = feature): void {
    if (this.mount.kind.features.has(feature)) return;
    throw new Problem("unsupported", lacking(option, feature, this.name, this.mount));
  }

  /** Stores the jobs all or nothing, where the backend can. */
  put(jobs: NewJob[]): Promise<Stored[]> {
    const attempt = async (): Promise<Stored[]> => {
      const [result] = await this.#puts.add([jobs], jobs.length, bytesIn(jobs));
      if (result instanceof Problem) throw result;
      return result!;
    };
    return this.mount.pending(jobs.length, this.mount.write(attempt));
  }

  /** Each job is stored or refused by itself. Only those that were never sent are tried again. */
  async putEach(jobs: NewJob[]): Promise<Result<Stored>[]> {
    const results = new Array<Result<Stored>>(jobs.length);
    let open = jobs.map((_, index) => index);
    const attempt = async (): Promise<void> => {
      const groups = open.map((index) => [jobs[index]!]);
      const answers = await this.#puts.add(groups, groups.length, bytesIn(jobs));
      for (const [at, answer] of answers.entries()) {
        results[open[at]!] = answer instanceof Problem ? answer : answer[0]!;
      }
      open = open.filter((index) => (results[index] as Problem).code === "backend_unavailable");
      if (open.length > 0) throw results[open[0]!];
    };
    await this.mount.pending(jobs.length, this.mount.write(attempt)).catch((error) => {
      if (!(error instanceof Problem)) throw error;
      for (const index of open) results[index] = error;
    });
    return results;
  }

  /** Never waits, and is not retried: a long poll rides out an outage by itself. */
  take(ask: Ask): Promise<Take> {
    if (ask.max === 1) return this.#asks.add(ask, 1, this.#usualBodyBytes);
    return this.mount.memory.read(this.name, ask.maxBytes, (maxBytes) =>
      this.#asks.add({ ...ask, maxBytes }, ask.max, ask.max * this.#usualBodyBytes),
    );
  }

  /** Comes back empty only if the queue has nothing to give, however much was due and not yet moved. */
  takeNow(ask: Ask): Promise<Take> {
    return this.mount.write(async () => {
      for (;;) {
        const take = await this.take(ask);
        if (take.jobs.length > 0 || take.nextDueMs !== 0) return take;
      }
    });
  }

  settle(items: Settle[]): Promise<Result<undefined>[]> {
    let bytes = 0;
    for (const item of items) if (item.action === "delete") bytes += item.result?.body.length ?? 0;
    return this.mount.write(() => this.#settles.add(items, items.length, bytes));
  }

  async #sendPuts(groups: NewJob[][]): Promise<Result<Stored[]>[]> {
    const jobs = groups.reduce((sum, group) => sum + group.length, 0);
    const results = await this.mount.putGate.pass(jobs, () => {
      const sent = this.driver.put(groups);
      // A waiter's reserve then follows the put on its way, instead of waiting for its answer.
      this.putSent(this.name);
      this.#asks.flush();
      return sent;
    });
    let stored = 0;
    for (const result of results) {
      if (result instanceof Problem) stored += result.particulars.ids?.filter(Boolean).length ?? 0;
      else for (const { duplicate } of result) if (!duplicate) stored++;
    }
    this.meter.count("put", stored);
    return results;
  }

  async #sendAsks(asks: Ask[]): Promise<Take[]> {
    const { jobs: lists, nextDueMs } = await this.driver.reserve(asks);
    const now = Date.now();
    return lists.map((jobs) => {
      for (const { readyAt } of jobs) if (readyAt) this.meter.waited(Math.max(0, now - readyAt));
      this.#usualBodyBytes = jobs[0]?.body.length ?? this.#usualBodyBytes;
      return { jobs, nextDueMs };
    });
  }

  async #sendSettles(items: Settle[]): Promise<Result<undefined>[]> {
    const results = await this.driver.settle(items);
    let acknowledged = 0;
    for (const [index, { action }] of items.entries()) {
      if (results[index]) continue;
      if (action === "delete") acknowledged++;
      else if (action === "release") this.meter.count("released", 1);
    }
    this.meter.count("acknowledged", acknowledged);
    return results;
  }
}

export const bytesIn = (jobs: { body: Buffer }[]): number => jobs.reduce((sum, job) => sum + job.body.length, 0);
