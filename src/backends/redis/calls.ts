import type { Problem } from "../../errors/problem.ts";
import type { BackendOptions, Effect } from "../backend.ts";
import { withUploads } from "./bodies.ts";
import { Call, type Pending, type Section } from "./call.ts";
import type { Shard } from "./keys.ts";
import type { Operation, Subject } from "./operation.ts";
import { AT_MAXMEMORY, type Runner } from "./runner.ts";

const FORMAT = 2;
/** In the order of scripts/parts/effects.lua. */
const effects: Effect[] = ["timedOut", "buried", "dropped", "outbox"];

type SectionReply = Buffer | [effects: number[] | null, ...answers: (unknown[] | Buffer)[]];

/** An answer, or the script's text for why the operation did nothing, such as `job_not_found`. */
export type Answered<Answer> = Answer | string;

/** Sends the operations of one turn of the event loop as one script call, or on a Cluster as one for each slot. */
export class Calls {
  /** By the server's clock, when it last answered. */
  now = 0;
  /** Replaced and never cleared: V8 links a cleared table to the next, which keeps whole requests from being collected. */
  #gathering = new Map<Shard | undefined, Call>();
  /** The operations of each queue that wait for it to be upgraded. */
  readonly #held = new Map<string, Pending[]>();
  #made = 0;

  constructor(
    private readonly runner: Runner,
    private readonly options: BackendOptions,
  ) {}

  onQueue<Answer>(subject: Subject, operation: Operation<Answer>): Promise<Answered<Answer>> {
    return this.#make(subject.place.shard, subject, operation);
  }

  /** On a Cluster, the operation may use only this shard. */
  onStore<Answer>(shard: Shard, operation: Operation<Answer>): Promise<Answer> {
    return this.#make(shard, undefined, operation) as Promise<Answer>;
  }

  /** Splits things into lists that can each be dealt with by one operation. */
  together<T>(things: T[], shardOf: (thing: T) => Shard): T[][] {
    if (this.runner.spansSlots) return things.length > 0 ? [things] : [];
    const lists = new Map<Shard, T[]>();
    for (const thing of things) {
      const shard = shardOf(thing);
      if (!lists.has(shard)) lists.set(shard, []);
      lists.get(shard)!.push(thing);
    }
    return [...lists.values()];
  }

  #make<Answer>(shard: Shard, subject: Subject | undefined, operation: Operation<Answer>): Promise<Answered<Answer>> {
    return new Promise((resolve, reject) => {
      this.#add({ number: this.#made++, shard, subject, operation, resolve, reject });
    });
  }

  #add(pending: Pending): void {
    const held = pending.subject && this.#held.get(pending.subject.place.name);
    if (held) return void held.push(pending);

    const only = this.runner.spansSlots ? undefined : pending.shard;
    if (this.#gathering.size === 0) queueMicrotask(this.#sendAll);
    const call = this.#gathering.get(only) ?? new Call(pending.shard);
    call.add(pending);
    this.#gathering.set(only, call);
    if (!call.hasEnough) return;
    this.#gathering.delete(only);
    void this.#send(call);
  }

  readonly #sendAll = (): void => {
    for (const call of this.#gathering.values()) void this.#send(call);
    this.#gathering = new Map();
  };

  async #send(call: Call): Promise<void> {
    const { sections, shard } = call;
    try {
      const { reply, server } = await this.runner.run(shard.slot, (server) =>
        withUploads(server, call.uploads, () => server.runScript(shard.absentKey, call.toArguments(server.deadline()))),
      );
      const [now, ...replies] = reply as [number, ...SectionReply[]];
      this.now = now;
      server.toldTime(now);
      let replicated: Promise<void> | undefined;
      const replicate = () => (replicated ??= this.runner.replicate(server));
      for (const [index, section] of sections.entries()) this.#answer(section, replies[index]!, replicate);
    } catch (error) {
      for (const { members } of sections) for (const pending of members) pending.reject(error);
    }
  }

  #answer({ subject, members }: Section, reply: SectionReply, replicate: () => Promise<void>): void {
    if (!Array.isArray(reply)) {
      for (const pending of members) this.#refused(pending, reply.toString());
      return;
    }
    for (const [index, count] of reply[0]?.entries() ?? []) if (count > 0) subject!.report(effects[index]!, count);
    for (const [index, pending] of members.entries()) {
      const answer = reply[index + 1] as never;
      if (!Array.isArray(answer)) this.#refused(pending, String(answer));
      else if (!this.options.replicas || !pending.operation.tellsOfChange?.(answer)) pending.resolve(answer);
      else replicate().then(() => pending.resolve(answer), pending.reject);
    }
  }

  #refused(pending: Pending, why: string): void {
    const problem = this.#problemOf(why, pending);
    // The script is working through a backlog, or took the call for a late one.
    if (why === "again") this.#add(pending);
    else if (why === "format 1") this.#holdForUpgrade(pending);
    else if (problem) pending.reject(problem);
    else pending.resolve(why as never);
  }

  #problemOf(why: string, { operation }: Pending): Problem | undefined {
    const { health } = this.options;
    if (why.startsWith("failed ")) return health.outcomeUnknown(why.slice("failed ".length));
    if (why.startsWith("format ")) {
      return health.unavailable(
        `this queue is stored in ${why}, and this jobgate knows only format ${FORMAT}: upgrade jobgate`,
      );
    }
    if (why === "full") return health.full(AT_MAXMEMORY);
    if (why !== "no_body") return undefined;
    const refusal = operation.uploads!.find((upload) => upload.refusal)?.refusal ?? "a body did not arrive";
    return refusal.startsWith("OOM") ? health.full(AT_MAXMEMORY) : health.unavailable(refusal);
  }

  #holdForUpgrade(pending: Pending): void {
    const { place } = pending.subject!;
    const held = this.#held.get(place.name);
    if (held) return void held.push(pending);
    const waiting = [pending];
    this.#held.set(place.name, waiting);
    this.#upgrade(pending.subject!)
      .finally(() => this.#held.delete(place.name))
      .then(
        () => {
          for (const next of waiting.sort((a, b) => a.number - b.number)) this.#add(next);
        },
        (error: Problem) => {
          const problem = error.status === 503 ? error : this.options.health.unavailable("its upgrade was interrupted");
          for (const { reject } of waiting) reject(problem);
        },
      );
  }

  async #upgrade({ place, rules }: Subject): Promise<void> {
    const input = { name: "upgrade", shard: place.shard.name, queue: place.name, rules: rules.values };
    for (let hasMore = 1; hasMore; ) {
      [hasMore] = await this.onStore<[number]>(place.shard, { input, size: 500 });
    }
  }
}
