import { freePort, redisCall, startRedis, startRedisCluster, until } from "../../support/servers.ts";
import { frozen, killed } from "../faults.ts";
import { queueOnEach } from "./cluster.ts";
import { syncing } from "./redis.ts";

const PATIENCE_MS = 90_000;
const settings = [...syncing, "--cluster-node-timeout", 2000, "--repl-diskless-sync-delay", 0];

const isPrimary = async ({ port }) => (await redisCall(port, "ROLE"))[0] === "master";

async function startReplica(own, primary) {
  const replica = await own(startRedis("--cluster-enabled", "yes", "--cluster-port", await freePort(), ...settings));
  const id = await redisCall(primary.port, "CLUSTER", "MYID");
  await redisCall(replica.port, "CLUSTER", "MEET", "127.0.0.1", primary.port, primary.busPort);
  await until(() => redisCall(replica.port, "CLUSTER", "REPLICATE", id), "the replica to know its primary");
  return replica;
}

/** Three primaries with a replica each. */
export async function clusterFailover(own, gateways) {
  const { nodes, url } = await own(startRedisCluster(3, ...settings));
  const pairs = await Promise.all(nodes.map(async (node) => [node, await startReplica(own, node)]));
  const rolesOf = async (pair) => ((await isPrimary(pair[0])) ? pair : pair.toReversed());

  /** With `replicas: 1`, a primary serves only while it has a replica. A replica is elected only once all know it. */
  async function isReplicating(pair) {
    const [primary, replica] = await rolesOf(pair);
    for (const { port } of pair) {
      const lines = (await redisCall(port, "CLUSTER", "NODES")).trim().split("\n");
      if (lines.some((line) => /fail|handshake/.test(line))) return false;
      if (lines.filter((line) => line.includes("slave")).length !== pairs.length) return false;
    }
    const isLinked = (await redisCall(replica.port, "INFO", "replication")).includes("master_link_status:up");
    return isLinked && (await redisCall(primary.port, "WAIT", 1, 100)) === 1;
  }

  const replicating = () =>
    Promise.all(pairs.map((pair) => until(() => isReplicating(pair), "replication", PATIENCE_MS)));
  await replicating();

  const fault = (name, harm) => ({
    name,
    async strike({ chance }) {
      const [primary, replica] = await rolesOf(chance.pick(pairs));
      await harm({ primary, replica, promoted: () => until(() => isPrimary(replica), "a failover", PATIENCE_MS) });
      await replicating();
    },
  });

  return {
    backends: Array(gateways).fill({ url, replicas: 1 }),
    lasting: true,
    queues: (label) => queueOnEach(nodes.length, label).map(({ name }) => name),
    faults: [
      fault("failover, primary killed", ({ primary, promoted }) => killed(primary, promoted)),
      fault("failover, primary frozen", ({ primary, promoted }) => frozen(primary, promoted)),
      fault("failover, ordered", ({ replica, promoted }) =>
        redisCall(replica.port, "CLUSTER", "FAILOVER").then(promoted),
      ),
    ],
  };
}
