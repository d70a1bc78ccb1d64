import { ConfigError } from "../../errors/problem.ts";
import type { Stats } from "../job.ts";
import type { Send } from "./connection.ts";
import type { Target } from "./url.ts";

export type Info = Record<string, string | undefined>;

/** `INFO` rather than `CONFIG GET`, which managed services forbid. */
export async function readInfo(send: Send): Promise<Info> {
  const fields = String(await send("info")).matchAll(/^(\w+):(.*)$/gm);
  return Object.fromEntries(Array.from(fields, ([, name, value]) => [name, value]));
}

/** A managed service that doesn't show its limit still has one. */
const mayFillUp = (info: Info): boolean => info.maxmemory !== "0";

/** Why jobs can't be trusted to this server. A `ConfigError` won't pass by itself. */
export function objection(info: Info, mode: Target["mode"]): Error | undefined {
  if (Number.parseInt(info.redis_version ?? "", 10) < 7) {
    return new ConfigError(`Redis ${info.redis_version} is too old: use Redis 7.0 or later, or Valkey`);
  }
  if ((info.redis_mode ?? info.server_mode) === "sentinel") {
    return new ConfigError("this server is a Sentinel: use a redis+sentinel:// URL");
  }
  if ((info.cluster_enabled === "1") !== (mode === "cluster")) {
    return new ConfigError(
      mode === "cluster"
        ? "this Redis is not part of a Cluster: use a redis:// URL"
        : "this Redis is part of a Cluster: use a redis+cluster:// URL",
    );
  }
  if (mayFillUp(info) && info.maxmemory_policy !== undefined && info.maxmemory_policy !== "noeviction") {
    return new ConfigError(
      `Redis's maxmemory-policy ${info.maxmemory_policy} would silently delete jobs: set it to noeviction`,
    );
  }
  if (info.loading === "1") return new Error("Redis is loading its data");
  if (mode !== "cluster" && info.role !== "master") return new Error("this Redis is a replica, not the primary");
}

export const isDurable = (info: Info): boolean => info.aof_enabled === "1";

/** How these servers might lose jobs, though they are fit for use. */
export function warningOf(infos: Info[]): string | undefined {
  const warnings = [];
  if (!infos.every(isDurable)) {
    warnings.push(
      "Redis keeps new jobs only in memory: a restart loses all since its last snapshot, if it takes any. Set appendonly yes.",
    );
  }
  if (infos.some((info) => mayFillUp(info) && info.maxmemory_policy === undefined)) {
    warnings.push("Redis doesn't show its maxmemory-policy. Any other than noeviction silently deletes jobs.");
  }
  return warnings.join(" ") || undefined;
}

const shown =
  /^((redis|valkey)_version|role|uptime_in_seconds|connected_(clients|slaves)|used_memory(_rss|_peak)?|maxmemory(_policy)?|aof_(enabled|last_write_status)|rdb_(last_save_time|changes_since_last_save)|total_commands_processed|instantaneous_ops_per_sec|(evicted|expired)_keys|rejected_connections)$/;

/** What an operator of queues wants to see, without the server's paths and peers. */
export function statsOf(info: Info): Stats {
  return Object.fromEntries(
    Object.entries(info)
      .filter(([name]) => shown.test(name))
      .map(([name, value = ""]) => [name, /^\d+$/.test(value) ? Number(value) : value]),
  );
}
