import { startRedisSentinel } from "../../support/sentinel.ts";
import { redisCall, until } from "../../support/servers.ts";
import { frozen, gatewayFaults, killed, outage } from "../faults.ts";
import { cutByRedis, syncing } from "./redis.ts";

const PATIENCE_MS = 90_000;

export async function sentinel(own, gateways) {
  const group = await own(startRedisSentinel(...syncing));
  const servers = [group.primary, ...group.replicas];
  const [watcher] = group.sentinels;
  const ask = (command) => redisCall(watcher.port, "SENTINEL", command, "main");
  const replaced = (primary) =>
    until(async () => (await group.currentPrimary()) !== primary, "a failover", PATIENCE_MS);

  /** With `replicas: 1`, the backend is back only once the primary has a replica again. */
  async function replicating() {
    const { port } = await group.currentPrimary();
    const online = (await redisCall(port, "INFO", "replication")).includes("state=online");
    return online && (await redisCall(port, "WAIT", 1, 100)) === 1;
  }

  async function readyForFailover() {
    const [replica] = await ask("REPLICAS");
    const field = (name) => replica[replica.indexOf(name) + 1];
    return field("flags") === "slave" && field("master-link-status") === "ok";
  }

  const fault = (name, harm) => ({
    name,
    prepare: () => until(readyForFailover, "the Sentinel to trust the replica", PATIENCE_MS),
    async strike({ chance }) {
      const primary = await group.currentPrimary();
      await harm({ primary, replica: servers.find((server) => server !== primary), chance });
      await until(replicating, "replication", PATIENCE_MS);
    },
  });

  return {
    backends: Array(gateways).fill({ url: group.url, replicas: 1 }),
    lasting: true,
    faults: [
      ...gatewayFaults,
      cutByRedis(servers),
      fault("failover, primary killed", ({ primary }) => killed(primary, () => replaced(primary))),
      fault("failover, primary frozen", ({ primary }) => frozen(primary, () => replaced(primary))),
      fault("failover, ordered", ({ primary }) => ask("FAILOVER").then(() => replaced(primary))),
      fault("replica frozen", ({ replica, chance }) => frozen(replica, () => outage(chance))),
      fault("Sentinel killed", ({ chance }) => killed(watcher, () => outage(chance))),
    ],
  };
}
