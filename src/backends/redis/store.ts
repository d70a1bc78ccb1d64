import type { Paged, Stop } from "../backend.ts";
import { refusal } from "../refusals.ts";
import { type Due, MAX_DUE_QUEUES, type NamedRecord, type RecordAddress, type Store } from "../store.ts";
import { joinAddress, readRecord, type ShownRecord, splitAddress } from "./addresses.ts";
import type { Shard } from "./keys.ts";
import { listAcross } from "./list.ts";
import type { Services } from "./services.ts";

const MAX_VALUE_BYTES = 16 * 2 ** 20;
/** How many queues of each shard one call of `due` looks through for those of an older format. */
const OLD_QUEUES_STEP = 100;

type DueAnswer = [shard: Buffer, queues: Buffer[], kindsAndTimes: Buffer[]][];

interface DueInShard {
  shard: Shard;
  queues: string[];
  records: Map<string, number>;
}

export class RedisStore implements Store {
  /** For each shard that hasn't been searched through for queues of an older format, the name to go on after. */
  readonly #unsearched: Map<Shard, string>;
  readonly #shardsByName: Map<string, Shard>;

  constructor(private readonly services: Services) {
    this.#unsearched = new Map(services.keys.shards.map((shard) => [shard, ""]));
    this.#shardsByName = new Map(services.keys.shards.map((shard) => [shard.name, shard]));
  }

  async getRecord(address: RecordAddress): Promise<NamedRecord | undefined> {
    const joined = joinAddress(address);
    return (await this.#get([joined])).get(joined);
  }

  async listRecords({ kind, queue, limit, cursor }: Parameters<Store["listRecords"]>[0]): Promise<Paged<NamedRecord>> {
    const { keys } = this.services;
    const scope = queue === undefined ? kind : `${kind}\0${queue}`;
    const after = cursor === undefined ? scope : Buffer.from(cursor, "base64url").toString();
    if (cursor !== undefined && !after.startsWith(`${scope}\0`)) throw refusal("bad_cursor");
    const shards = queue === undefined ? keys.shards : [keys.shardOf(queue)];
    const input = { name: "listAddresses", before: `${scope}\x01` };
    const addresses = await listAcross(this.services, shards, input, after, limit + 1);

    const records = await this.#get(addresses.slice(0, limit));
    const firstUnread = addresses.findIndex((address) => !records.has(address));
    const read = firstUnread < 0 ? addresses : addresses.slice(0, firstUnread);
    return {
      items: read.flatMap((address) => records.get(address) ?? []),
      next: firstUnread < 0 ? undefined : Buffer.from(read.at(-1)!).toString("base64url"),
    };
  }

  watchRecords(changed: (address?: RecordAddress) => void): Stop {
    const { subscriptions, keys } = this.services;
    return subscriptions.listen(keys.recordsChannel, undefined, (text) =>
      text ? changed(splitAddress(text)) : changed(),
    );
  }

  async due(): Promise<Due> {
    for (const [shard, after] of this.#unsearched) void this.#findOldQueues(shard, after);
    const shards = await this.#whatIsDue(MAX_DUE_QUEUES);
    const records: Due["records"] = {};
    for (const shard of shards) {
      for (const [kind, dueAt] of shard.records) records[kind] = Math.min(dueAt, records[kind] ?? Infinity);
    }
    const queues = shards.flatMap((shard) => shard.queues).slice(0, MAX_DUE_QUEUES);
    return { now: this.services.calls.now, queues, records };
  }

  async dueRecords(kind: string, limit: number, queues?: string[]): Promise<NamedRecord[]> {
    const { calls, keys } = this.services;
    const shards = queues ? [...new Set(queues.map((queue) => keys.shardOf(queue)))] : await this.#shardsWithDue(kind);
    const lists = calls.together(shards.slice(0, queues ? undefined : limit), (shard) => shard);
    const share = { limit: Math.ceil(limit / lists.length), maxBytes: MAX_VALUE_BYTES / lists.length };
    const answers = await fromThoseUp(
      lists.map((some) => {
        const input = { name: "dueRecords", shards: some.map(({ name }) => name), kind, ...share };
        return calls.onStore<ShownRecord[]>(some[0]!, { input, size: share.limit });
      }),
    );
    return answers
      .map(readRecord)
      .sort((a, b) => a.dueAt - b.dueAt)
      .slice(0, limit);
  }

  areTogether(queue: string, other: string): boolean {
    const { runner, keys } = this.services;
    return runner.spansSlots || keys.shardOf(queue) === keys.shardOf(other);
  }

  /** Once their values are large, later addresses are left out of the map. One that has no record is in it. */
  async #get(addresses: string[]): Promise<Map<string, NamedRecord | undefined>> {
    const { calls, keys } = this.services;
    const placed = addresses.map((address) => ({ address, shard: keys.shardOf(splitAddress(address).queue) }));
    const found = new Map<string, NamedRecord | undefined>();
    const lists = calls.together(placed, ({ shard }) => shard);
    await Promise.all(
      lists.map(async (some) => {
        const input = {
          name: "getRecords",
          addresses: some.map(({ address }) => address),
          shards: some.map(({ shard }) => shard.name),
          maxBytes: MAX_VALUE_BYTES / lists.length,
        };
        const answer = await calls.onStore<(ShownRecord | null)[]>(some[0]!.shard, { input, size: some.length });
        for (const [index, shown] of answer.entries())
          found.set(some[index]!.address, shown ? readRecord(shown) : undefined);
      }),
    );
    return found;
  }

  async #whatIsDue(maxQueues: number): Promise<DueInShard[]> {
    const { calls, keys } = this.services;
    const answers = await fromThoseUp(
      calls
        .together(keys.shards, (shard) => shard)
        .map((some) => {
          const input = { name: "whatIsDue", shards: some.map(({ name }) => name), maxQueues };
          return calls.onStore<DueAnswer>(some[0]!, { input });
        }),
    );
    return answers.map(([name, queues, kindsAndTimes]) => {
      const records = new Map<string, number>();
      for (let at = 0; at < kindsAndTimes.length; at += 2) {
        records.set(String(kindsAndTimes[at]), Number(kindsAndTimes[at + 1]));
      }
      return { shard: this.#shardsByName.get(String(name))!, queues: queues.map(String), records };
    });
  }

  /** The one that has waited longest comes first. */
  async #shardsWithDue(kind: string): Promise<Shard[]> {
    const earliest = ({ records }: DueInShard) => records.get(kind) ?? Infinity;
    return (await this.#whatIsDue(0))
      .filter((shard) => earliest(shard) <= this.services.calls.now)
      .sort((a, b) => earliest(a) - earliest(b))
      .map(({ shard }) => shard);
  }

  async #findOldQueues(shard: Shard, after: string): Promise<void> {
    const input = { name: "findOldQueues", shard: shard.name, after, count: OLD_QUEUES_STEP };
    // If it fails, the next call of `due` tries again.
    const answer = await this.services.calls.onStore<[Buffer?]>(shard, { input, size: 20 }).catch(() => undefined);
    if (answer?.[0]) this.#unsearched.set(shard, answer[0].toString());
    else if (answer) this.#unsearched.delete(shard);
  }
}

/** Joins the lists, so that one node of a Cluster that is down doesn't hold up the work on the others. */
async function fromThoseUp<T>(asked: Promise<T[]>[]): Promise<T[]> {
  const results = await Promise.allSettled(asked);
  if (results.every(({ status }) => status === "rejected")) await asked[0];
  return results.flatMap((result) => (result.status === "fulfilled" ? result.value : []));
}
