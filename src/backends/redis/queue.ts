import { shareOut } from "../../batching/share-out.ts";
import type { Problem, Result } from "../../errors/problem.ts";
import type {
  Ask,
  ById,
  Counts,
  Paged,
  PeekQuery,
  Queue,
  Report,
  Rules,
  Settle,
  Stop,
  Sweep,
  Swept,
  Taken,
} from "../backend.ts";
import type { Job, NewJob, Reserved, Stored } from "../job.ts";
import { refusal } from "../refusals.ts";
import { type Refused, readRefusal, readResult, readSettled, readStored } from "./answers.ts";
import { loadBodies, withUploads } from "./bodies.ts";
import type { Argument } from "./command.ts";
import { readId } from "./ids.ts";
import type { Place } from "./keys.ts";
import { poolAsks, poolGroups } from "./pooling.ts";
import { readJobs, readReserved, type Shown, states } from "./record.ts";
import { packAsks, packJob, packPut, packRules, packSettle } from "./requests.ts";
import type { Ran, Runner } from "./runner.ts";
import { type Script, scripts } from "./scripts.ts";
import type { Server } from "./server.ts";
import type { Subscriptions } from "./subscriptions.ts";

type Finished<T> = [now: number, timedOut: number, buried: number, dropped: number, answer?: T];
type ReserveAnswer = [counts: number[], shown: Shown, nextDueMs: number];
type JobAnswer = [refusal: number, shown: Shown, result?: Buffer | null];

const readyCursor = /^[0-9a-f]{46}$/;
const timeCursor = /^[0-9a-f]{24}$/;

export class RedisQueue implements Queue {
  constructor(
    private readonly runner: Runner,
    private readonly subscriptions: Subscriptions,
    private readonly place: Place,
    private readonly rules: Rules,
    private readonly report: Report,
  ) {}

  async put(groups: NewJob[][]): Promise<Result<Stored[]>[]> {
    const pooled = poolGroups(groups, this.rules);
    const stored = pooled && (await this.#put([pooled]))[0];
    const shares = groups.map((group) => group.length);
    // A conflict refuses the whole pool and stores nothing, so each group can still be judged by itself.
    return Array.isArray(stored) ? shareOut(stored, shares) : this.#put(groups);
  }

  async #put(groups: NewJob[][]): Promise<Result<Stored[]>[]> {
    const { args, largeBodies } = packPut(groups);
    return readStored(await this.#write<Buffer>(scripts.put, args, largeBodies), groups, this.rules.maxLength);
  }

  async reserve(asks: Ask[]): Promise<Taken> {
    const pooled = poolAsks(asks);
    const { reply, server } = await this.#run<ReserveAnswer>(scripts.reserve, [packAsks(pooled ? [pooled] : asks)]);
    const [counts, shown, nextDueMs] = reply;
    const taken = readReserved(shown);
    const gone = await this.#deliver(taken, server);
    const jobs = shareOut(taken, pooled ? asks.map((ask) => ask.max) : counts);
    if (gone.length > 0) return { jobs: jobs.map((list) => without(list, gone)), nextDueMs: 0 };
    return nextDueMs < 0 || jobs.at(-1)!.length > 0 ? { jobs } : { jobs, nextDueMs };
  }

  async settle(items: Settle[]): Promise<Result<undefined>[]> {
    return readSettled(await this.#write<Refused>(scripts.settle, packSettle(items, this.rules)), items.length);
  }

  watch(wake: () => void): Stop {
    return this.subscriptions.listen(this.place.keys[0]!, this.place.slot, wake);
  }

  follow(id: string, changed: () => void): Stop {
    return this.subscriptions.listen(`${this.place.keys[0]}|${readId(id).sequence}`, this.place.slot, changed);
  }

  async counts(): Promise<Counts> {
    const { reply } = await this.#run<[number, number, number, number, number, number, number, number]>(scripts.counts);
    const [ready, delayed, reserved, buried, keys, dropped, paused, oldestReadyAgeMs] = reply;
    return { ready, delayed, reserved, buried, keys, dropped, paused: paused === 1, oldestReadyAgeMs };
  }

  async peek({ state, key = "", cursor, limit, maxBytes }: PeekQuery): Promise<Paged<Job>> {
    if (cursor !== undefined && !(state === "ready" ? readyCursor : timeCursor).test(cursor)) {
      throw refusal("bad_cursor");
    }
    const args = [states.indexOf(state), key, Buffer.from(cursor ?? "", "hex"), limit, maxBytes];
    const [shown, next] = (await this.#run<[Shown, Buffer]>(scripts.peek, args)).reply;
    const jobs = readJobs(shown);
    return {
      items: without(jobs, await loadBodies(this.runner, this.place, jobs)),
      next: next.toString("hex") || undefined,
    };
  }

  async sweep(what: Sweep): Promise<Swept> {
    if (what.action === "forget") {
      return { count: 0, next: (await this.#write<number>(scripts.forget)) === 1 ? "more" : undefined };
    }
    const { action, state, key = "", cursor = "" } = what;
    const args = [
      action,
      states.indexOf(state),
      key,
      Buffer.from(cursor, "hex"),
      action === "kick" ? what.max : Infinity,
    ];
    const [count, next] = await this.#write<[number, Buffer]>(scripts.sweep, args);
    return { count, next: next.toString("hex") || undefined };
  }

  async pause(forMs: number): Promise<void> {
    await this.#write(scripts.pause, [forMs]);
  }

  readonly byId: ById = {
    get: async (id) => {
      const [, shown, result] = (await this.#onJob("get", id)).reply;
      const jobs = readJobs(shown);
      const job = theJob(jobs, await loadBodies(this.runner, this.place, jobs));
      return result ? { ...job, result: readResult(result) } : job;
    },
    reserve: async (id, ttrMs) => {
      const { reply, server } = await this.#onJob("reserve", id, ttrMs);
      const jobs = readReserved(reply[1]);
      return theJob(jobs, await this.#deliver(jobs, server));
    },
    kick: async (id) => this.runner.replicate((await this.#onJob("kick", id)).server),
    cancel: async (id, force) => this.runner.replicate((await this.#onJob(force ? "force" : "cancel", id)).server),
  };

  async #onJob(action: string, id: string, ttrMs?: number): Promise<Ran<JobAnswer>> {
    const ran = await this.#run<JobAnswer>(scripts.job, [action, packJob(id, ttrMs)]);
    const refused = readRefusal(ran.reply[0]);
    if (refused) throw refused;
    return ran;
  }

  /**
   * Finishes a reserve, and returns the jobs that were removed meanwhile. If that fails the jobs reach nobody, so they
   * are given back rather than left to time out.
   */
  async #deliver(jobs: Reserved[], server: Server): Promise<Job[]> {
    if (jobs.length === 0) return [];
    try {
      await this.runner.replicate(server);
      return await loadBodies(this.runner, this.place, jobs);
    } catch (error) {
      const items = jobs.map(({ id, receipt }): Settle => ({ id, receipt, action: "unreserve" })).reverse();
      this.#run(scripts.settle, packSettle(items, this.rules)).catch(() => {});
      throw this.runner.afterWrite(error as Problem);
    }
  }

  async #write<T>(script: Script, args?: Argument[], bodies?: Buffer[]): Promise<T> {
    const { reply, server } = await this.#run<T>(script, args, bodies);
    await this.runner.replicate(server);
    return reply;
  }

  async #run<T>(script: Script, args: Argument[] = [], bodies: Buffer[] = []): Promise<Ran<T>> {
    const { reply, server } = await this.runner.run(this.place.slot, (server) => {
      const allArgs = [packRules(this.rules, server.deadline()), ...args];
      const run = (uploads: string[]) => server.run<Finished<T>>(script, [...this.place.keys, ...uploads], allArgs);
      return bodies.length > 0 ? withUploads(server, this.place, bodies, run) : run([]);
    });
    const [now, timedOut, buried, dropped, answer] = reply;
    server.toldTime(now);
    if (timedOut > 0) this.report("timedOut", timedOut);
    if (buried > 0) this.report("buried", buried);
    if (dropped > 0) this.report("dropped", dropped);
    // A script gives no answer while it works through a backlog, or if it took the call for a late one.
    return answer === undefined ? this.#run(script, args) : { reply: answer, server };
  }
}

const without = <T extends Job>(jobs: T[], gone: Job[]): T[] => jobs.filter((job) => !gone.includes(job));

function theJob<T extends Job>(jobs: T[], gone: Job[]): T {
  if (gone.length > 0) throw refusal("job_not_found");
  return jobs[0]!;
}
