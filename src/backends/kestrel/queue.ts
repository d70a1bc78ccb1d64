import { randomUUID } from "node:crypto";
import type { Result } from "../../errors/problem.ts";
import type { Ask, Counts, Paged, Queue, Report, Rules, Settle, Stop, Sweep, Swept, Taken } from "../backend.ts";
import type { Job, NewJob, Stored } from "../job.ts";
import type { Cluster } from "./cluster.ts";
import type { Holds } from "./holds.ts";
import { deleteIfEmpty, purgeReady } from "./purge.ts";
import { Putter } from "./put.ts";
import { Reserver } from "./reserve.ts";
import type { Watches } from "./watches.ts";

/** What outlasts the handles of queues. */
export interface Lasting {
  cluster: Cluster;
  holds: Holds;
  watches: Watches;
  timeoutMs: number;
}

export class KestrelQueue implements Queue {
  readonly #putter: Putter;
  readonly #reserver: Reserver;

  constructor(
    private readonly name: string,
    private readonly rules: Rules,
    private readonly report: Report,
    private readonly lasting: Lasting,
  ) {
    this.#putter = new Putter(name, lasting.cluster, lasting.watches);
    this.#reserver = new Reserver(name, lasting.cluster, lasting.timeoutMs);
  }

  async put(groups: NewJob[][]): Promise<Result<Stored[]>[]> {
    const { health } = this.lasting.cluster;
    if (!health.up) throw health.unavailable();
    return Promise.all(groups.map((jobs) => this.#putter.put(jobs)));
  }

  reserve(asks: Ask[]): Promise<Taken> {
    return this.lasting.holds.table.expect(this.#reserve(asks));
  }

  async #reserve(asks: Ask[]): Promise<Taken> {
    const { holds, watches } = this.lasting;
    try {
      const taken = await this.#reserver.take(asks);
      const jobs = asks.map(({ ttrMs = this.rules.ttrMs }, index) =>
        // While later reads were out, the server may have taken back an earlier item.
        (taken[index] ?? [])
          .filter((item) => item.connection.isOpen)
          .map((item) => holds.add(this.name, item, ttrMs, this.report)),
      );
      return { jobs };
    } finally {
      watches.lookAgain(this.name);
    }
  }

  settle(items: Settle[]): Promise<Result<undefined>[]> {
    return this.lasting.holds.settle(this.name, items);
  }

  watch(wake: () => void): Stop {
    return this.lasting.watches.add(this.name, wake);
  }

  async counts(): Promise<Counts> {
    const counts = { ready: 0, delayed: 0, reserved: 0, buried: 0, keys: 0, dropped: 0, paused: false };
    for (const { queues } of (await this.lasting.cluster.gather((server) => server.stats())).values()) {
      counts.ready += queues.get(this.name)?.ready ?? 0;
      counts.reserved += queues.get(this.name)?.reserved ?? 0;
    }
    return counts;
  }

  async peek(): Promise<Paged<Job>> {
    const heads = await this.lasting.cluster.gather((server) => server.peek(this.name), this.#reserver.servers);
    const body = [...heads.values()].find((head) => head !== undefined);
    return { items: body ? [{ id: randomUUID(), state: "ready", body }] : [] };
  }

  async sweep(what: Sweep): Promise<Swept> {
    const { cluster, holds } = this.lasting;
    if (what.action === "forget") await deleteIfEmpty(cluster, this.name);
    else if (what.state === "ready") return purgeReady(cluster, this.name, what.cursor);
    else if (what.state === "reserved") return { count: await holds.cancel(this.name) };
    return { count: 0 };
  }
}
