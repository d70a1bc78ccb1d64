import type { NewJob } from "../../backends/job.ts";
import type { NamedRecord } from "../../backends/store.ts";
import { Problem } from "../../errors/problem.ts";
import type { Queue } from "../queue.ts";

const MAX_MESSAGE_BYTES = 32 * 2 ** 20;

/** A job on its way to a queue. */
export interface Outgoing {
  queue: string;
  /**
   * The `identity` of the queue's backend when the job set out. If that is a store, the job goes there even after the
   * queue is routed elsewhere, since only that store knows whether it has been put already.
   */
  backend?: string;
  job: NewJob;
  /** What its flow calls it. */
  name?: string;
  /** The positions, in the same message, of the jobs that it waits for. */
  after?: number[];
  /** For a job that changes its backend while others wait for it: its `notify`. */
  notify?: string;
}

export function outgoing({ name, mount }: Queue, job: NewJob): Outgoing {
  return { queue: name, backend: mount.identity, job };
}

/** Whether the job is to learn, once it has an id, of others that it waits for or that wait for it. */
export const needsLink = ({ after, notify }: Outgoing): boolean => Boolean(after || notify);

export const isOnePut = (jobs: Outgoing[]): boolean =>
  jobs.every((one) => one.queue === jobs[0]!.queue && !needsLink(one));

/** What an outbox entry holds: jobs that are to be put, each exactly once. It is stored, so fields may only be added. */
export interface Message {
  createdAt: number;
  jobs: Outgoing[];
  /** For jobs that only change their backend, and so have a place in the queue already. */
  pastMaxLength?: boolean;
  /**
   * The jobs may be put in the commit that removes the entry. That looks at no marker, so a relay that needs markers
   * first writes the entry anew without this.
   */
  inOneCommit?: boolean;
  /** A record of the entry's queue, whose value gains a line for each id once all the jobs are put. */
  answer?: NamedRecord;
}

/** A line of JSON, then each body on a line of its own, in base64. Writing long texts as JSON takes far longer. */
export function serializeMessage({ jobs, pastMaxLength, inOneCommit, answer }: Omit<Message, "createdAt">): string {
  const heading = { createdAt: Date.now(), pastMaxLength, inOneCommit, answer, jobs: jobs.map(withoutBody) };
  const text = [JSON.stringify(heading), ...jobs.map(({ job }) => job.body.toString("base64"))].join("\n");
  if (text.length <= MAX_MESSAGE_BYTES) return text;
  throw new Problem("too_large", "Jobs of over 24 MiB in all can't be passed on in one step. Make them smaller.");
}

export function parseMessage(text: string): Message {
  const [heading, ...bodies] = text.split("\n");
  const message: Message = JSON.parse(heading!);
  for (const [index, { job }] of message.jobs.entries()) job.body = Buffer.from(bodies[index]!, "base64");
  return message;
}

function withoutBody(one: Outgoing): object {
  return { ...one, job: { ...one.job, body: undefined } };
}

/** The positions of each queue's items, in order. */
export function positionsByQueue(items: { queue: string }[]): Map<string, number[]> {
  const positions = new Map<string, number[]>();
  for (const [position, { queue }] of items.entries()) {
    if (!positions.get(queue)?.push(position)) positions.set(queue, [position]);
  }
  return positions;
}
