import type { NewJob, Past, Stored } from "../job.ts";
import { newUpload, type Upload } from "./bodies.ts";
import type { Argument } from "./connection.ts";
import { hexOf, idOf } from "./ids.ts";
import type { QueuePlace } from "./keys.ts";
import { type Lot, lotsOf } from "./lots.ts";
import { isLarge, packContent } from "./record.ts";

const DIGEST_BYTES = 6;

/** The options that a rule reads are details of the job's head. The others travel in its content. */
const ruleOptions = ["key", "unique", "ttlMs", "keepMs", "maxAttempts"] as const;

function isPlain(job: NewJob): boolean {
  return !job.past && !job.signals && !job.links && !isLarge(job.body.length) && !ruleOptions.some((name) => job[name]);
}

function detailsOf(job: NewJob): object {
  const { signals, links, past } = job;
  const details: Record<string, unknown> = {};
  for (const name of ruleOptions) if (job[name]) details[name] = job[name];
  if (isLarge(job.body.length)) details.isLarge = true;
  if (signals && !past?.buriedAt) {
    Object.assign(details, { lacks: "1".repeat(signals), delayMs: job.delayMs, at: job.at || undefined });
  }
  if (links?.notify) details.notify = links.notify;
  if (links) details.waiters = ([] as number[]).concat(...links.waiters);
  if (past?.createdAt) details.createdAt = past.createdAt;
  if (past?.reason) details.reason = past.reason;
  if (past?.failures?.length) details.failures = past.failures;
  return details;
}

const historyOf = ({ attempts, tries, readyAt, buriedAt, expiresAt }: Past) => ({
  attempts: attempts || undefined,
  tries,
  readyAt: readyAt || undefined,
  buriedAt: buriedAt || undefined,
  expiresAt,
});

function isAlike(job: NewJob, { first }: Lot<NewJob>): boolean {
  const isSameTime = job.delayMs === first.delayMs && job.at === first.at;
  return isSameTime && job.priority === first.priority && job.ttrMs === first.ttrMs && isPlain(first) && isPlain(job);
}

/** Whether one entry of an idempotency record can stand for the lot and this job. */
function isNextPosition({ idempotency: next }: NewJob, { first: { idempotency }, count }: Lot<NewJob>): boolean {
  if (!next || !idempotency) return next === idempotency;
  const isNext = next.position === idempotency.position + count;
  return isNext && next.key === idempotency.key && next.windowMs === idempotency.windowMs;
}

/** The jobs that one operation brings, as scripts/parts/groups.lua takes them. */
export class NewJobs {
  readonly attached: Argument[] = [];
  readonly uploads: Upload[] = [];
  readonly keys = new Set<string>();
  count = 0;
  mayRepeat: true | undefined;

  constructor(private readonly place: QueuePlace) {}

  addGroup(group: NewJob[]): unknown[] {
    const lots = lotsOf(group, (job, lot) => isAlike(job, lot) && isNextPosition(job, lot));
    return lots.map(({ start, count }) => this.addLot(group.slice(start, start + count)));
  }

  addLot(jobs: NewJob[]): unknown {
    const job = jobs[0]!;
    const contentAt = this.attached.length;
    for (const member of jobs) this.attached.push(packContent(member));
    const upload = isLarge(job.body.length) ? newUpload(this.place, job.body) : undefined;
    if (upload) this.uploads.push(upload);
    if (job.key) this.keys.add(job.key);
    if (job.unique || job.idempotency) this.mayRepeat = true;
    this.count += jobs.length;
    return {
      count: jobs.length,
      contentAt,
      priority: job.priority,
      ttrMs: job.ttrMs,
      delayMs: job.delayMs || undefined,
      at: job.at || undefined,
      details: isPlain(job) ? undefined : detailsOf(job),
      past: job.past && historyOf(job.past),
      upload: upload?.key,
      once: job.idempotency && this.#addDigests(jobs),
    };
  }

  #addDigests(jobs: NewJob[]): unknown {
    const digests = Buffer.allocUnsafe(DIGEST_BYTES * jobs.length);
    let at = 0;
    for (const { idempotency } of jobs) at = digests.writeUIntBE(idempotency!.digest, at, DIGEST_BYTES);
    const { key, position, windowMs } = jobs[0]!.idempotency!;
    return { key, position, windowMs, digestsAt: this.attached.push(digests) - 1 };
  }
}

/** From the answer of `groups.store`. */
export function readStored(answer: number[]): Stored[] {
  const stored: Stored[] = [];
  for (let at = 0; at < answer.length; at += 4) {
    const [duplicate, count, timeHex, first] = [
      answer[at] === 1,
      answer[at + 1]!,
      hexOf(answer[at + 2]!),
      answer[at + 3]!,
    ];
    for (let index = 0; index < count; index++) stored.push({ id: idOf(timeHex, first + index), duplicate });
  }
  return stored;
}
