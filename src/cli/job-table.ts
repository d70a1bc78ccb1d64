import type { Encoded } from "../client/bodies.ts";
import type { Job } from "../http/types.ts";
import { table } from "./print.ts";

const PREVIEW_LENGTH = 60;
/** Enough of a body to fill a preview, however many bytes its characters take. */
export const PREVIEW_BYTES = 4 * PREVIEW_LENGTH;

const preview = (text: string) =>
  text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH - 1).toWellFormed()}…` : text;

export function jobTable(jobs: (Job & { receipt?: string })[]): string {
  return table(jobs, {
    id: (job) => job.id,
    queue: (job) => job.receipt && job.queue,
    receipt: (job) => job.receipt,
    state: (job) => (job.receipt ? undefined : job.state),
    priority: (job) => job.priority,
    key: (job) => job.key,
    attempts: (job) => job.attempts,
    worker: (job) => (job.receipt ? undefined : job.worker),
    finished: (job) => job.finishedAt,
    reason: (job) => job.reason && preview(job.reason),
    body: bodyPreview,
  });
}

export function bodyPreview({ body, encoding, bodyBytes }: Encoded & { bodyBytes?: number }): string {
  return encoding === "base64" ? `(${bodyBytes ?? Buffer.byteLength(body, encoding)} bytes)` : preview(body);
}
