import { randomUUID } from "node:crypto";
import type { Mark } from "../backend.ts";
import type { Cluster } from "./cluster.ts";
import { commands, request } from "./protocol.ts";
import type { Server } from "./server.ts";
import { readStats } from "./stats.ts";

/** A queue on one server. */
export interface ItemCounts {
  ready: number;
  reserved: number;
  /** By the server's count, where it keeps one. */
  puts: number;
  /** By this gateway's count. */
  ownPuts: number;
}

/** A queue at one moment. Items have no ids, so what came later can only be told by counting. */
export interface Moment {
  id: string;
  /** For each server that answered. */
  byServer: (ItemCounts | null)[];
  holdSequence: number;
}

/** Puts share the connection, so the stats show just those that were counted before. */
export async function countItems(server: Server, queue: string): Promise<ItemCounts> {
  const ownPuts = server.putsTo(queue);
  const {
    ready = 0,
    reserved = 0,
    puts = 0,
  } = readStats(await request(server.shared, commands.stats)).queues.get(queue) ?? {};
  return { ready, reserved, puts, ownPuts };
}

export async function mark(cluster: Cluster, queue: string, holdSequence: number): Promise<Mark> {
  const byServer = await cluster.gather((server) => countItems(server, queue));
  const moment: Moment = {
    id: randomUUID(),
    byServer: cluster.servers.map((server) => byServer.get(server) ?? null),
    holdSequence,
  };
  return JSON.stringify(moment);
}

export const momentOf = (mark: Mark): Moment => JSON.parse(mark);

export function putsBetween(earlier: ItemCounts, later: ItemCounts): number {
  return Math.max(later.puts - earlier.puts, later.ownPuts - earlier.ownPuts, 0);
}
