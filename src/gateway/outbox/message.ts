import type { NewJob } from "../../backends/job.ts";
import type { NamedRecord } from "../../backends/store.ts";
import { Problem } from "../../errors/problem.ts";

const MAX_MESSAGE_BYTES = 32 * 2 ** 20;

/** A job on its way to a queue. */
export interface Outgoing {
  queue: string;
  job: NewJob;
  /** What its flow calls it. */
  name?: string;
  /** The positions, in the same message, of the jobs that it waits for. */
  after?: number[];
}

/** What an outbox entry holds: jobs that are to be put, each exactly once. It is stored, so fields may only be added. */
export interface Message {
  createdAt: number;
  jobs: Outgoing[];
  /** For jobs that only change their backend, and so have a place in the queue already. */
  pastMaxLength?: boolean;
  /** A record of the entry's queue, whose value gains `ids` once all the jobs are put. */
  answer?: NamedRecord;
}

export function serializeMessage(message: Omit<Message, "createdAt">): string {
  const jobs = message.jobs.map((outgoing) => ({
    ...outgoing,
    job: { ...outgoing.job, body: outgoing.job.body.toString("base64") },
  }));
  const text = JSON.stringify({ ...message, createdAt: Date.now(), jobs });
  if (text.length <= MAX_MESSAGE_BYTES) return text;
  throw new Problem("too_large", "Jobs of over 24 MiB in all can't be passed on in one step. Make them smaller.");
}

export function parseMessage(text: string): Message {
  const message = JSON.parse(text);
  for (const { job } of message.jobs) job.body = Buffer.from(job.body, "base64");
  return message;
}

/** The positions of each queue's items, in order. */
export function positionsByQueue(items: { queue: string }[]): Map<string, number[]> {
  const positions = new Map<string, number[]>();
  for (const [position, { queue }] of items.entries()) {
    if (!positions.get(queue)?.push(position)) positions.set(queue, [position]);
  }
  return positions;
}
