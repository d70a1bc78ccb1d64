import type { Swept } from "../backend.ts";
import { asWireError, WireError } from "../wire/connection.ts";
import type { Cluster } from "./cluster.ts";
import { commands, isError } from "./protocol.ts";
import type { Server } from "./server.ts";

const SLICE_ITEMS = 100;

/**
 * Reads and confirms ready items. `flush` would be quicker, but after it darner and siberite lose any job that a
 * worker then releases. The cursor is what each server has left of the items that it had at the start.
 */
export async function purgeReady(cluster: Cluster, queue: string, cursor: string | undefined): Promise<Swept> {
  const left = cursor?.split("-").map(Number) ?? (await readyByServer(cluster, queue));
  const wanted = left.map((items) => Math.min(items, SLICE_ITEMS));
  const counts = await Promise.all(cluster.servers.map((server, at) => discard(server, queue, wanted[at]!))).catch(
    (error) => Promise.reject(cluster.health.outcomeUnknown(asWireError(error).message)),
  );
  const stillLeft = counts.map((count, at) => (count < wanted[at]! ? 0 : left[at]! - count));
  const count = counts.reduce((sum, items) => sum + items);
  return stillLeft.some((items) => items > 0) ? { count, next: stillLeft.join("-") } : { count };
}

/** Frees the queue's files on each server where nothing, ready or open, would go with them. */
export async function deleteIfEmpty(cluster: Cluster, queue: string): Promise<void> {
  await cluster.gather(async (server) => {
    const depth = (await server.stats()).queues.get(queue);
    if (depth && depth.ready + depth.reserved === 0) await server.shared.call([commands.delete(queue)]);
  });
}

async function readyByServer(cluster: Cluster, queue: string): Promise<number[]> {
  const stats = await cluster.gather((server) => server.stats());
  return cluster.servers.map((server) => stats.get(server)?.queues.get(queue)?.ready ?? 0);
}

async function discard(server: Server, queue: string, items: number): Promise<number> {
  if (items === 0) return 0;
  // One call, so that no other command finds an item open on the shared connection.
  const replies = await server.shared.call(
    [commands.closeAndOpen(queue).repeat(items), commands.close(queue)],
    items + 1,
  );
  const error = replies.find(isError);
  if (error) throw new WireError(`it answered ${error.status}`, true);
  return replies.filter((reply) => reply.body).length;
}
