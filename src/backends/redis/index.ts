import { ConfigError } from "../../errors/problem.ts";
import type { Backend, OpenBackend, Status } from "../backend.ts";
import type { Health } from "../health.ts";
import { statsOf } from "./info.ts";
import { defaultPrefix, queuePlace, shardPlaces } from "./keys.ts";
import { listQueues } from "./list.ts";
import { RedisQueue } from "./queue.ts";
import { Runner } from "./runner.ts";
import type { Server, ServerOptions } from "./server.ts";
import { Subscriptions } from "./subscriptions.ts";
import { Cluster, onePrimary } from "./topology.ts";
import { parseUrl } from "./url.ts";

export const open: OpenBackend = async (options): Promise<Backend> => {
  const { health, prefix = defaultPrefix } = options;
  const target = parseUrl(options.url);
  const subscriptions = new Subscriptions((slot) => topology.ownerOf(slot));
  const serverOptions: ServerOptions = {
    ...options,
    prefix,
    target,
    message: (channel) => subscriptions.deliver(channel),
    changed() {
      showHealth(topology.primaries(), health);
      subscriptions.renew();
    },
  };
  const topology = target.mode === "cluster" ? new Cluster(serverOptions) : onePrimary(serverOptions);

  await topology.started;
  const unfit = topology.primaries().find(({ commands }) => commands.error instanceof ConfigError);
  if (unfit) {
    topology.close();
    throw unfit.commands.error;
  }

  const runner = new Runner(topology, options);
  const shards = shardPlaces(prefix);
  return {
    // Redis's default proto-max-bulk-len.
    limits: { minBodyBytes: 0, maxBodyBytes: 512 * 2 ** 20 },
    queue: (name, rules, report) => new RedisQueue(runner, subscriptions, queuePlace(prefix, name), rules, report),
    list: (page) => listQueues(runner, shards, page),
    status: () => statusOf(topology.primaries(), health),
    close: async () => topology.close(),
  };
};

/** A Cluster counts as up while any of its primaries is, since the queues there still work. */
function showHealth(primaries: Server[], health: Health): void {
  if (primaries.some(({ commands }) => commands.up)) health.setUp();
  else health.setDown(primaries[0]!.commands.error.message);
}

async function statusOf(primaries: Server[], health: Health): Promise<Status> {
  const infos = await Promise.all(primaries.map((server) => server.info())).catch((error: Error) => {
    throw health.unavailable(error.message);
  });
  const nodes = primaries.map(({ address }, index) => [`${address.host}:${address.port}`, statsOf(infos[index]!)]);
  return {
    durable: infos.every((info) => info.aof_enabled === "1"),
    stats: infos.length === 1 ? statsOf(infos[0]!) : Object.fromEntries(nodes),
  };
}
