import { ConfigError } from "../../errors/problem.ts";
import type { Backend, BackendOptions, OpenBackend, Page, Queue, Report, Rules, Status } from "../backend.ts";
import { holderOf } from "../wire/receipts.ts";
import { addressesOf } from "./addresses.ts";
import { Cluster } from "./cluster.ts";
import { Holds } from "./holds.ts";
import { queueName } from "./protocol.ts";
import { type BackendParts, KestrelQueue } from "./queue.ts";
import { Server } from "./server.ts";
import { Watches } from "./watches.ts";

/** Enough for the largest reserve. */
const DEFAULT_CONNECTIONS = 1024;
const DEFAULT_EMPTY_QUEUE_DELAY_MS = 100;

export const open: OpenBackend = async (options) => {
  const backend = new KestrelBackend(options);
  await backend.start();
  return backend;
};

class KestrelBackend implements Backend {
  readonly limits = { minBodyBytes: 1, maxBodyBytes: Infinity, queueName };
  readonly holderOf = holderOf;
  readonly #parts: BackendParts;
  #started = false;

  constructor(options: BackendOptions) {
    const { connections = DEFAULT_CONNECTIONS, emptyQueueDelayMs = DEFAULT_EMPTY_QUEUE_DELAY_MS } = options;
    if (connections < 2) {
      throw new ConfigError("connections must be at least 2 on Kestrel: one for puts, and one for each job in work.");
    }
    const servers = addressesOf(options.url).map((address) => {
      const server: Server = new Server(
        address,
        { ...options, connections },
        {
          lost: (connection) => holds.table.lose(connection),
          freed: () => watches.resume(server),
          changed: () => {
            // At the start, one server's failure says nothing yet about the others.
            if (this.#started) cluster.updateHealth();
            watches.resume(server);
          },
        },
      );
      return server;
    });
    const cluster = new Cluster(servers, options.health);
    const watches = new Watches(servers, emptyQueueDelayMs);
    const holds = new Holds(cluster, watches, options.gatewayId);
    this.#parts = { cluster, watches, holds, timeoutMs: options.timeoutMs };
  }

  async start(): Promise<void> {
    const { cluster } = this.#parts;
    await Promise.all(cluster.servers.map((server) => server.start()));
    this.#started = true;
    cluster.updateHealth();
  }

  queue(name: string, rules: Rules, report: Report): Queue {
    return new KestrelQueue(name, rules, report, this.#parts);
  }

  async list({ limit, cursor = "" }: Page): Promise<string[]> {
    const names = new Set<string>();
    for (const { queues } of (await this.#parts.cluster.gather((server) => server.stats())).values()) {
      for (const [name, { ready, reserved }] of queues) if (name > cursor && ready + reserved > 0) names.add(name);
    }
    return [...names].sort().slice(0, limit);
  }

  async status(): Promise<Status> {
    const { cluster } = this.#parts;
    const answers = await cluster.gather((server) => server.stats());
    const stats = cluster.servers.map((server) => {
      const own = answers.get(server)?.own;
      return [server.label, own ? { up: true, ...own } : { up: false, reason: server.downReason }];
    });
    const unjournaled = [...answers.values()]
      .flatMap(({ queues }) => [...queues])
      .find(([, { ready, journalBytes }]) => ready > 0 && journalBytes === 0)?.[0];
    const warning =
      unjournaled &&
      `Kestrel keeps the jobs of queue "${unjournaled}" only in memory, and loses them when it stops. Set keepJournal.`;
    return { durable: !warning, warning, stats: Object.fromEntries(stats) };
  }

  pool(): { open: number; max: number } {
    const pool = { open: 0, max: 0 };
    for (const server of this.#parts.cluster.servers) {
      pool.open += server.pool.size + Number(server.isUp);
      pool.max += server.pool.max + 1;
    }
    return pool;
  }

  drain(graceMs: number): Promise<void> {
    return this.#parts.holds.table.drain(graceMs);
  }

  async close(): Promise<void> {
    const { cluster, watches, holds } = this.#parts;
    watches.close();
    holds.table.close();
    for (const server of cluster.servers) server.close();
  }
}
