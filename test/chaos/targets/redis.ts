import { redisCall, startRedis } from "../../support/servers.ts";
import { outage } from "../faults.ts";

export const syncing = ["--appendonly", "yes", "--appendfsync", "always"];

export const startSyncingRedis = (...settings) => startRedis(...syncing, ...settings);

export const fullRedis = (servers) => ({
  name: "Redis full",
  async strike({ chance }) {
    const { port } = chance.pick(servers);
    const [, used] = /used_memory:(\d+)/.exec(await redisCall(port, "INFO", "memory"));
    // Near what it uses, so that it also crosses the limit both ways as workers drain it.
    await redisCall(port, "CONFIG", "SET", "maxmemory", Math.round(used * chance.between(0.8, 1)));
    await outage(chance);
    await redisCall(port, "CONFIG", "SET", "maxmemory", 0);
  },
});

/** Sentinel and Cluster tell the gateways the servers' own addresses, so no proxy can stand in between. */
export const cutByRedis = (servers) => ({
  name: "connections cut",
  async strike() {
    for (const { port } of servers) {
      for (const type of ["normal", "pubsub"]) await redisCall(port, "CLIENT", "KILL", "TYPE", type);
    }
  },
});
