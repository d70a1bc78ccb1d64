import { table } from "../disk/layout.ts";
import type { QueueState } from "./queue-state.ts";
import type { JobRecord } from "./record.ts";

/** Up to this size, rewriting a body with its record costs less than reading and writing it apart. */
const INLINE_BODY_BYTES = 512;

export function storeBody({ db, name }: QueueState, job: JobRecord, body: Buffer): void {
  job.body = body.length > INLINE_BODY_BYTES ? body.length : body;
  if (typeof job.body === "number") db.putBytes([table.bodies, name, job.seq], body);
}

export function removeBody({ db, name }: QueueState, job: JobRecord): void {
  if (typeof job.body === "number") db.remove([table.bodies, name, job.seq]);
}

export function readBody({ db, name }: QueueState, { seq, body }: JobRecord, mostBytes: number): Buffer {
  if (typeof body !== "number") return body.length > mostBytes ? body.subarray(0, mostBytes) : body;
  if (mostBytes === 0) return Buffer.alloc(0);
  return db.getBinary([table.bodies, name, seq], body > mostBytes ? mostBytes : undefined)!;
}
