import type { Result } from "../../problem.ts";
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
import { readRefusal, readResult, readStored } from "./answers.ts";
import type { Argument } from "./connection.ts";
import type { Place } from "./keys.ts";
import { readJobs, readReserved, states } from "./record.ts";
import { packAsks, packJob, packPut, packRules, packSettle, sequenceOf } from "./requests.ts";
import type { Ran, Runner } from "./runner.ts";
import { type Script, scripts } from "./scripts.ts";
import type { Server } from "./server.ts";
import type { Subscriptions } from "./subscriptions.ts";

type JobAnswer = [refusal: number, shown: Buffer[], result?: Buffer | null];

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
    return readStored(await this.#write<Buffer>(scripts.put, packPut(groups)), groups);
  }

  async reserve(asks: Ask[]): Promise<Taken> {
    const { reply, server } = await this.#run<[number[], Buffer[], number]>(scripts.reserve, [packAsks(asks)]);
    const [counts, shown, nextDueMs] = reply;
    const taken = await this.#deliver(readReserved(shown), server);
    let end = 0;
    const jobs = counts.map((count) => {
      end += count;
      return taken.slice(end - count, end);
    });
    return nextDueMs < 0 ? { jobs } : { jobs, nextDueMs };
  }

  async settle(items: Settle[]): Promise<Result<undefined>[]> {
    const codes = await this.#write<Buffer>(scripts.settle, packSettle(items, this.rules));
    return items.map((_, index) => readRefusal(codes[index]!));
  }

  watch(wake: () => void): Stop {
    return this.subscriptions.listen(this.place.keys[0]!, this.place.slot, wake);
  }

  follow(id: string, changed: () => void): Stop {
    return this.subscriptions.listen(`${this.place.keys[0]}|${sequenceOf(id)}`, this.place.slot, changed);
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
    const [shown, next] = (await this.#run<[Buffer[], Buffer]>(scripts.peek, args)).reply;
    return { items: readJobs(shown), next: next.toString("hex") || undefined };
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
      const job = readJobs(shown)[0]!;
      return result ? { ...job, result: readResult(result) } : job;
    },
    reserve: async (id, ttrMs) => {
      const { reply, server } = await this.#onJob("reserve", id, ttrMs);
      return (await this.#deliver(readReserved(reply[1]), server))[0]!;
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

  /** Jobs whose reservation too few replicas hold reach nobody, so they are given back rather than left to time out. */
  async #deliver(jobs: Reserved[], server: Server): Promise<Reserved[]> {
    try {
      if (jobs.length > 0) await this.runner.replicate(server);
      return jobs;
    } catch (error) {
      const items = jobs.map(({ id, receipt }): Settle => ({ id, receipt, action: "unreserve" })).reverse();
      this.#run(scripts.settle, packSettle(items, this.rules)).catch(() => {});
      throw error;
    }
  }

  async #write<T>(script: Script, args?: Argument[]): Promise<T> {
    const { reply, server } = await this.#run<T>(script, args);
    await this.runner.replicate(server);
    return reply;
  }

  /** A script gives no answer while it has a backlog to work through first. */
  async #run<T>(script: Script, args: Argument[] = []): Promise<Ran<T>> {
    for (;;) {
      const { reply, server } = await this.runner.run<[number, number, number, T?]>(script, this.place, [
        this.#packedRules,
        ...args,
      ]);
      const [timedOut, buried, dropped, answer] = reply;
      if (timedOut > 0) this.report("timedOut", timedOut);
      if (buried > 0) this.report("buried", buried);
      if (dropped > 0) this.report("dropped", dropped);
      if (answer !== undefined) return { reply: answer, server };
    }
  }
}
