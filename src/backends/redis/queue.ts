import type { Problem, Result } from "../../problem.ts";
import type {
  Ask,
  ById,
  Counts,
  Job,
  NewJob,
  Paged,
  PeekQuery,
  Queue,
  Report,
  Reserved,
  Rules,
  Settle,
  Stop,
  Stored,
  Sweep,
  Swept,
  Taken,
} from "../backend.ts";
import { refusal } from "../refusals.ts";
import { type Refused, readRefusal, readResult, readSettled, readStored } from "./answers.ts";
import { loadBodies, withUploads } from "./bodies.ts";
import type { Argument } from "./command.ts";
import { readId } from "./ids.ts";
import type { Place } from "./keys.ts";
import { readJobs, readReserved, type Shown, states } from "./record.ts";
import { packAsks, packJob, packPut, packRules, packSettle } from "./requests.ts";
import type { Ran, Runner } from "./runner.ts";
import { type Script, scripts } from "./scripts.ts";
import type { Server } from "./server.ts";
import type { Subscriptions } from "./subscriptions.ts";

type JobAnswer = [refusal: number, shown: Shown, result?: Buffer | null];

const readyCursor = /^[0-9a-f]{46}$/;
const timeCursor = /^[0-9a-f]{24}$/;

export class RedisQueue implements Queue {
  readonly #packedRules: Buffer;

  constructor(
    private readonly runner: Runner,
    private readonly subscriptions: Subscriptions,
    private readonly place: Place,
    private readonly rules: Rules,
    private readonly report: Report,
  ) {
    this.#packedRules = packRules(rules);
  }

  async put(groups: NewJob[][]): Promise<Result<Stored[]>[]> {
    const { args, largeBodies } = packPut(groups);
    return readStored(await this.#write<Buffer>(scripts.put, args, largeBodies), groups);
  }

  async reserve(asks: Ask[]): Promise<Taken> {
    const { reply, server } = await this.#run<[number[], Shown, number]>(scripts.reserve, [packAsks(asks)]);
    const [counts, shown, nextDueMs] = reply;
    const taken = readReserved(shown);
    const gone = await this.#deliver(taken, server);
    let end = 0;
    const jobs = counts.map((count) => {
      end += count;
      return taken.slice(end - count, end);
    });
    if (gone.length > 0) return { jobs: jobs.map((list) => without(list, gone)), nextDueMs: 0 };
    return nextDueMs < 0 ? { jobs } : { jobs, nextDueMs };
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
      const run = (uploads: string[]) =>
        server.run<[number, number, number, T?]>(
          script,
          [...this.place.keys, ...uploads],
          [this.#packedRules, ...args],
        );
      return bodies.length > 0 ? withUploads(server, this.place, bodies, run) : run([]);
    });
    const [timedOut, buried, dropped, answer] = reply;
    if (timedOut > 0) this.report("timedOut", timedOut);
    if (buried > 0) this.report("buried", buried);
    if (dropped > 0) this.report("dropped", dropped);
    // A script that must first work through a backlog gives no answer until it has.
    return answer === undefined ? this.#run(script, args) : { reply: answer, server };
  }
}

const without = <T extends Job>(jobs: T[], gone: Job[]): T[] => jobs.filter((job) => !gone.includes(job));

function theJob<T extends Job>(jobs: T[], gone: Job[]): T {
  if (gone.length > 0) throw refusal("job_not_found");
  return jobs[0]!;
}
