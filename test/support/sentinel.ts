import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { redisCall, startRedis, startServer, until } from "./servers.ts";

const name = "main";

function startSentinel(primaryPort) {
  return startServer({
    command: process.env.JOBGATE_TEST_REDIS_SERVER ?? "redis-server",
    args(port, dir) {
      const file = join(dir, "sentinel.conf");
      const lines = [
        `port ${port}`,
        "bind 127.0.0.1",
        `dir ${dir}`,
        `sentinel monitor ${name} 127.0.0.1 ${primaryPort} 1`,
        `sentinel down-after-milliseconds ${name} 2000`,
        `sentinel failover-timeout ${name} 4000`,
      ];
      // A Sentinel keeps what it has learnt in this file, so a restart must not write it afresh.
      if (!existsSync(file)) writeFileSync(file, lines.join("\n"));
      return [file, "--sentinel"];
    },
    url: (port) => `redis://127.0.0.1:${port}`,
  });
}

/**
 * A primary, a replica and a Sentinel, ready for a failover. `settings` go to both servers. `primary` and `replicas`
 * are the roles at the start; `currentPrimary()` asks the Sentinel.
 */
export async function startRedisSentinel(...settings) {
  const shared = ["--repl-diskless-sync-delay", "0", ...settings];
  const primary = await startRedis(...shared);
  const replicas = [await startRedis("--replicaof", "127.0.0.1", primary.port, ...shared)];
  await until(async () => (await redisCall(primary.port, "INFO")).includes("state=online"), "the replica to sync");
  // A primary holds back its stream until the replica's first acknowledgement, which may take a second.
  await until(async () => (await redisCall(primary.port, "WAIT", 1, 100)) === 1, "the replica to acknowledge");

  const sentinels = [await startSentinel(primary.port)];
  const ask = (...command) => redisCall(sentinels[0].port, "SENTINEL", ...command, name);
  await until(async () => (await ask("REPLICAS"))[0].includes("ok"), "the Sentinel to know the replica");

  const servers = [primary, ...replicas];
  return {
    url: `redis+sentinel://${sentinels.map(({ port }) => `127.0.0.1:${port}`).join(",")}/${name}`,
    primary,
    replicas,
    sentinels,
    async currentPrimary() {
      const [, port] = await ask("GET-MASTER-ADDR-BY-NAME");
      return servers.find((server) => server.port === Number(port));
    },
    close: () => Promise.all([...sentinels, ...servers].map((server) => server.close())),
  };
}
