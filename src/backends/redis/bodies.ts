import { randomUUID } from "node:crypto";
import type { Job } from "../job.ts";
import type { QueuePlace } from "./keys.ts";
import { bodyApart } from "./record.ts";
import type { Runner } from "./runner.ts";
import type { Server } from "./server.ts";

// Lua copies and hashes every string that it sees, which takes milliseconds for a megabyte. So a large body travels
// by plain commands, and the scripts only rename and delete its key.

/** How long a body stays if its gateway is lost between sending it and sending its put. */
const UPLOAD_MS = 60_000;

/** A look whose job was replaced before its body was read is repeated, but not for ever: the key may have been lost. */
export const MAX_LOOKS = 3;

export interface Upload {
  key: string;
  body: Buffer;
  /** Why Redis didn't take it. */
  refusal?: string;
}

export const newUpload = ({ key }: QueuePlace, body: Buffer): Upload => ({
  key: `${key}|upload|${randomUUID()}`,
  body,
});

/** Sends the bodies ahead of the script, which refuses an operation that lacks one. */
export function withUploads<T>(server: Server, uploads: Upload[], runScript: () => Promise<T>): Promise<T> {
  if (uploads.length === 0) return runScript();
  for (const upload of uploads) {
    server.commands.send("set", [upload.key, upload.body, "PX", UPLOAD_MS]).catch((error: Error) => {
      upload.refusal = error.message;
    });
  }
  return runScript().catch((error) => {
    // They may be what has filled the server. If this fails too, they expire.
    for (const { key } of uploads) server.commands.send("del", [key]).catch(() => {});
    throw error;
  });
}

/** As scripts/parts/bodies.lua names it. */
const keyOf = ({ key }: QueuePlace, { id, edits }: Job): string => `${key}|body|${id}${edits ? `.${edits}` : ""}`;

/** Fills in the bodies that are stored apart, and returns the jobs that were removed or replaced meanwhile. */
export async function loadBodies(runner: Runner, place: QueuePlace, jobs: Job[]): Promise<Job[]> {
  const lacking = jobs.filter((job) => job.body === bodyApart);
  if (lacking.length === 0) return [];
  const keys = [...lacking.map((job) => keyOf(place, job)), place.shard.absentKey];
  const { reply } = await runner.run(
    place.shard.slot,
    (server) => server.commands.send("mget", keys) as Promise<(Buffer | null)[]>,
  );
  for (const [index, job] of lacking.entries()) {
    job.body = reply[index] ?? bodyApart;
    job.bodyBytes = undefined;
  }
  return lacking.filter((job) => job.body === bodyApart);
}
