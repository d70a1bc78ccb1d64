import { performance } from "node:perf_hooks";
import type { Ask } from "../backend.ts";
import { asWireError, type WireError } from "../wire/connection.ts";
import type { Cluster } from "./cluster.ts";
import type { Item, Server } from "./server.ts";

const MAX_STRIDE = 64;

/** A clock that runs only while the gateway waits, so that a slow server cuts a batch short and a busy gateway doesn't. */
const waitedMs = () => performance.eventLoopUtilization().idle;

/** The state of one call. */
interface Draw {
  /** The servers that have neither run out nor failed. */
  sources: Set<Server>;
  answered: boolean;
  failure: WireError | undefined;
  deadline: number;
}

/** Reads one queue's items from the servers in turn. */
export class Reserver {
  #turn: number;
  /** How many reads go out together. It grows while they find items, so an empty queue costs one read a server. */
  #stride = 1;

  constructor(
    private readonly queue: string,
    private readonly cluster: Cluster,
    private readonly timeoutMs: number,
  ) {
    this.#turn = cluster.anyTurn();
  }

  /** The servers in the order that the next read tries them. */
  get servers(): Server[] {
    return this.cluster.from(this.#turn);
  }

  /** A list for each ask, up to the last that got something. */
  async take(asks: Ask[]): Promise<Item[][]> {
    const deadline = waitedMs() + this.timeoutMs / 2;
    const draw: Draw = { sources: new Set(this.servers), answered: false, failure: undefined, deadline };
    const taken: Item[][] = [];
    while (taken.length < asks.length && draw.sources.size > 0) {
      const next = asks.slice(taken.length, taken.length + this.#stride);
      const firstBatch = next.findIndex((ask) => ask.max > 1);
      if (firstBatch === 0) taken.push(await this.#fill(draw, next[0]!));
      else taken.push(...(await this.#oneEach(draw, firstBatch < 0 ? next.length : firstBatch)));
    }
    // A read that failed took nothing, even if it was sent: the server takes an item back when its connection ends.
    if (!draw.answered) throw this.cluster.unavailable(draw.failure);
    return taken;
  }

  async #oneEach(draw: Draw, asks: number): Promise<Item[][]> {
    const reads = await Promise.all(Array.from({ length: asks }, () => this.#read(draw)));
    const items = reads.filter((item) => item !== undefined);
    this.#stride = items.length < asks ? 1 : Math.min(Math.max(this.#stride, asks * 2), MAX_STRIDE);
    return items.map((item) => [item]);
  }

  /** One at a time, since each item needs a connection and the server takes connections in no set order. */
  async #fill(draw: Draw, { max, maxBytes }: Ask): Promise<Item[]> {
    const items: Item[] = [];
    let bytes = 0;
    do {
      const item = await this.#read(draw);
      if (!item) break;
      bytes += item.body.length;
      if (bytes > maxBytes && items.length > 0) {
        await item.server.giveBack(this.queue, item.connection);
        break;
      }
      items.push(item);
    } while (items.length < max && waitedMs() < draw.deadline);
    return items;
  }

  async #read(draw: Draw): Promise<Item | undefined> {
    const { servers } = this.cluster;
    while (draw.sources.size > 0) {
      const server = servers[this.#turn++ % servers.length]!;
      if (!draw.sources.has(server)) continue;
      try {
        const item = await server.read(this.queue);
        draw.answered = true;
        if (item) return item;
      } catch (error) {
        draw.failure = asWireError(error);
      }
      draw.sources.delete(server);
    }
    return undefined;
  }
}
