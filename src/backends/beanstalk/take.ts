import { type Client, expected } from "./client.ts";
import type { Hold, Holds } from "./holds.ts";
import type { Reply } from "./protocol.ts";
import { jobStatsOf } from "./stats.ts";

/** Half of the shortest time that the server gives a job. */
const SURELY_HELD_MS = 500;

/** A job that the gateway has reserved and not yet delivered. */
export interface HeldJob {
  hold: Hold;
  body: Buffer;
}

/** Reserves up to `count` ready jobs without waiting. */
export async function take(holds: Holds, client: Client, tube: string, count: number): Promise<HeldJob[]> {
  const sentAt = performance.now();
  const replies = await client.reserve([tube], count).catch(noteLoss(holds, [tube], count));
  const reserved = replies.filter(({ word }) => word === "RESERVED");
  // An odd answer beside some jobs must not strand them. DEADLINE_SOON only says that no job was ready while one of
  // this connection's is in its last second.
  if (reserved.length === 0) expected(replies[0]!, "TIMED_OUT", "DEADLINE_SOON");
  const jobs = await identify(holds, client, reserved, sentAt).catch(noteLoss(holds, [tube], reserved.length));
  if (reserved.length < count) holds.history.noteEmptied(tube);
  return jobs;
}

/** For a failure after which the server has taken back up to `count` jobs that the gateway never saw. */
export function noteLoss({ history }: Holds, tubes: string[], count: number): (error: unknown) => never {
  return (error) => {
    for (const tube of tubes) history.noteLostReserves(tube, count);
    throw error;
  };
}

/**
 * Turns `RESERVED` replies, which give only an id and a body, into holds. Leaves out any job that the connection has
 * lost again. `sentAt` is when the reserves were sent, unless they blocked.
 */
export async function identify(holds: Holds, client: Client, reserved: Reply[], sentAt?: number): Promise<HeldJob[]> {
  if (reserved.length === 0) return [];
  for (const { value: id } of reserved) {
    // The server timed out an earlier reservation. Any further command of that one would act on this one.
    const earlier = holds.table.get(id);
    if (earlier?.connection === client) holds.table.remove(earlier);
  }
  try {
    return (
      (sentAt === undefined ? undefined : await trust(holds, client, reserved, sentAt)) ??
      (await verify(holds, client, reserved))
    );
  } catch (error) {
    // Jobs that are reserved and not in the table would be stranded. Only closing gives them all back.
    client.close((error as Error).message);
    throw error;
  }
}

/** Gives nothing if a job may have changed hands: too much time has passed, or it has been timed out before. */
async function trust(holds: Holds, client: Client, reserved: Reply[], sentAt: number): Promise<HeldJob[] | undefined> {
  const stats = (await client.send(reserved.map(({ value: id }) => `stats-job ${id}`))).map(jobStatsOf);
  if (!client.isOpen || performance.now() - sentAt > SURELY_HELD_MS) return undefined;
  if (!stats.every((job) => job?.state === "reserved" && job.timeouts === 0)) return undefined;
  return reserved.map(({ value: id, body }, index) => ({ hold: holds.add(client, id, stats[index]!, sentAt), body }));
}

/** A touch succeeds only on the connection that holds the job. */
async function verify(holds: Holds, client: Client, reserved: Reply[]): Promise<HeldJob[]> {
  const sentAt = performance.now();
  const replies = await client.send(reserved.flatMap(({ value: id }) => [`touch ${id}`, `stats-job ${id}`]));
  return reserved.flatMap(({ value: id, body }, index) => {
    const stats = jobStatsOf(replies[index * 2 + 1]!);
    if (!client.isOpen || replies[index * 2]!.word !== "TOUCHED" || stats?.state !== "reserved") return [];
    // Two reserves can both have been given the job, and the later reservation belongs to one of them only.
    if (stats.reserves <= (holds.table.get(id)?.stats.reserves ?? 0)) return [];
    return [{ hold: holds.add(client, id, stats, sentAt), body }];
  });
}
