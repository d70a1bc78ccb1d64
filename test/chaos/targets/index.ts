import { spawnKestrel } from "../../support/kestrel.ts";
import { startProxy } from "../../support/proxy.ts";
import { removeDir, scratchDir, startBeanstalkd } from "../../support/servers.ts";
import { mountSmallDisk } from "../disk.ts";
import { connectionFaults, fullDisk, gatewayFaults, serverFaults } from "../faults.ts";
import { cluster } from "./cluster.ts";
import { clusterFailover } from "./cluster-failover.ts";
import { fullRedis, startSyncingRedis } from "./redis.ts";
import { sentinel } from "./sentinel.ts";

const restart = (server) => server.stop().then(server.start);

async function behindProxies(own, gateways, server, ...faults) {
  const proxies = await Promise.all(Array.from({ length: gateways }, () => own(startProxy(server.port))));
  return {
    backends: proxies.map(({ port }) => ({ url: server.url.replace(server.port, port) })),
    faults: [...gatewayFaults, ...serverFaults([server]), ...connectionFaults(proxies), ...faults],
  };
}

/**
 * Each target starts its servers, set to sync their logs, and gives:
 * `backends`, the backend's settings for each of up to `gateways` gateways; `faults`; `lasting`, if reservations outlive their connections;
 * `queues(label)`, if it matters what the queues are called; `settings`, for what else it adds to their configuration;
 * `formerBackend`, the URL of another backend than that of its second queues; and `beforeDrain`, if the faults leave an operator a chore.
 */
export const targets = {
  async embedded(own) {
    const dir = await scratchDir();
    await own({ close: () => removeDir(dir) });
    return { backends: [{ url: `embedded:${dir}` }], faults: gatewayFaults, lasting: true };
  },

  async redis(own, gateways) {
    const server = await own(startSyncingRedis());
    return { ...(await behindProxies(own, gateways, server, fullRedis([server]))), lasting: true };
  },

  sentinel,
  cluster,
  "cluster-failover": clusterFailover,

  /** One gateway, with every second queue on Redis. */
  async mixed(own) {
    const { backends } = await targets.embedded(own);
    const redis = await targets.redis(own, 1);
    const settings = { backends: { second: redis.backends[0] }, queues: [{ match: "*-b", backend: "second" }] };
    return { ...redis, backends, settings, formerBackend: backends[0].url };
  },

  beanstalkd: async (own, gateways) =>
    behindProxies(own, gateways, await own(startBeanstalkd({ binlog: true, flags: ["-f0"] }))),

  kestrel: async (own, gateways) => behindProxies(own, gateways, await own(spawnKestrel())),

  async "embedded-disk"(own) {
    const disk = await own(mountSmallDisk());
    return { backends: [{ url: `embedded:${disk.dir}/data` }], faults: [fullDisk(disk)], lasting: true };
  },

  async "redis-disk"(own) {
    const disk = await own(mountSmallDisk());
    const server = await own(startSyncingRedis("--dir", disk.dir, "--auto-aof-rewrite-min-size", "16mb"));
    // With appendfsync always, Redis exits when it can't write its log.
    return { backends: [{ url: server.url }], faults: [fullDisk(disk, () => restart(server))], lasting: true };
  },

  async "beanstalkd-disk"(own) {
    const disk = await own(mountSmallDisk());
    // It claims its log a file at a time, so only small files let it notice a short shortage.
    const server = await own(startBeanstalkd({ flags: ["-b", disk.dir, "-f0", "-s", 2 ** 18] }));
    // A job that it has no room to delay or bury stays reserved, by nobody, until it is restarted.
    return { backends: [{ url: server.url }], faults: [fullDisk(disk)], beforeDrain: () => restart(server) };
  },
};
