import { setTimeout as sleep } from "node:timers/promises";
import { redisCall } from "../test/support/servers.ts";
import type { Gateway, Server } from "./stage.ts";

export function memoryOf({ probe }: Gateway): Promise<NodeJS.MemoryUsage> {
  return probe.json(200, "GET", "/memory");
}

/** How fast a counter grows over this many seconds. */
export async function perSecond(read: () => number | Promise<number>, seconds: number): Promise<number> {
  const [before, start] = [await read(), performance.now()];
  await sleep(seconds * 1000);
  return (1000 * ((await read()) - before)) / (performance.now() - start);
}

export async function corePercent({ probe }: Gateway, seconds: number): Promise<number> {
  return (await perSecond(() => probe.json<number>(200, "GET", "/cpu"), seconds)) / 10;
}

/** Less the buffers of clients and of the append-only file, which come and go with the load. */
export async function redisDataBytes({ port }: Server): Promise<number> {
  const info = String(await redisCall(port, "INFO", "memory"));
  const field = (name: string) => Number(new RegExp(`^${name}:(\\d+)`, "m").exec(info)![1]);
  return field("used_memory") - field("mem_clients_normal") - field("mem_aof_buffer");
}
