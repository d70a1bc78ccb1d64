import { randomUUID } from "node:crypto";
import type { Job } from "../job.ts";
import type { Place } from "./keys.ts";
import { bodyApart } from "./record.ts";
import type { Runner } from "./runner.ts";
import type { Server } from "./server.ts";

// Lua copies and hashes every string that it sees, which takes milliseconds for a megabyte. So a large body travels
// by plain commands, and the scripts only rename and delete its key.

/** How long a body stays if its gateway is lost between sending it and sending its put. */
const UPLOAD_MS = 60_000;

/** Sends the bodies ahead of the script that takes them over, which refuses to run if one is missing. */
export async function withUploads<T>(
  server: Server,
  { keys: [queueKey] }: Place,
  bodies: Buffer[],
  run: (uploadKeys: string[]) => Promise<T>,
): Promise<T> {
  const keys = bodies.map(() => `${queueKey}|upload|${randomUUID()}`);
  const uploads = keys.map((key, index) => server.commands.send("set", [key, bodies[index]!, "PX", UPLOAD_MS]));
  try {
    return (await Promise.all([run(keys), ...uploads]))[0];
  } catch (error) {
    // They may be what has filled the server. If this fails too, they expire.
    server.commands.send("del", keys).catch(() => {});
    throw error;
  }
}

/** Fills in the bodies that are stored apart, and returns the jobs that were removed before theirs could be read. */
export async function loadBodies(
  runner: Runner,
  { keys: [queueKey, absent], slot }: Place,
  jobs: Job[],
): Promise<Job[]> {
  const lacking = jobs.filter((job) => job.body === bodyApart);
  if (lacking.length === 0) return [];
  const keys = [...lacking.map(({ id }) => `${queueKey}|body|${id}`), absent!];
  const { reply } = await runner.run(
    slot,
    (server) => server.commands.send("mget", keys) as Promise<(Buffer | null)[]>,
  );
  for (const [index, job] of lacking.entries()) job.body = reply[index] ?? bodyApart;
  return lacking.filter((job) => job.body === bodyApart);
}
