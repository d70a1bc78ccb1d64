// A job, as it passes between the gateway and a driver.

export const states = ["ready", "delayed", "reserved", "buried", "pending"] as const;
export type State = (typeof states)[number];
export const outcomes = ["completed", "cancelled", "dropped"] as const;
export type Outcome = (typeof outcomes)[number];

/** 0 and "" mean "none". */
export interface NewJob {
  body: Buffer;
  /** At most 255 characters of Latin-1, none of them a control character. */
  contentType: string;
  priority: number;
  delayMs: number;
  /** The time that `delayMs` leads to, where the caller named one. A store goes by this; a past time means now. */
  at?: number;
  ttrMs: number;
  ttlMs: number;
  keepMs: number;
  maxAttempts: number;
  /** Like `unique` and an idempotency key: any well-formed text, NUL included, of at most 220 bytes. */
  key: string;
  unique: string;
  /** JSON text, opaque to the backend. */
  meta: string;
  /** JSON text, opaque to the backend, of all that no rule of a queue reads. A new option of that kind goes here. */
  extras?: string;
  idempotency: Idempotency | undefined;
  /** Makes the job pending until it has had the signals 0 to `signals - 1`. Its delay and `ttl` start then. */
  signals?: number;
  links?: Links;
  /** For a job that comes from another queue. Such a job neither trims its key's line nor is a duplicate by `unique`. */
  past?: Past;
}

/**
 * Ties a job to others of its group, which have no ids yet. A distance counts positions in the group from this job, and
 * no job within it may have `unique` or `idempotency`. In the JSON of the job's `extras` and `notify`, the store
 * replaces each `"id":DISTANCE` by that job's id. Such a job doesn't trim its key's line.
 */
export interface Links {
  notify?: string;
  /**
   * If the job is completed, the store gives these signals itself, and writes no notice. It does so at the end of that
   * call, with one change for each waiter. Without any, it writes the notice.
   */
  waiters: [distance: number, signal: number][];
}

/**
 * What a job keeps when it is moved. Each field means what it does in `Job`, and is as for a new job if left out.
 * With `buriedAt` it arrives buried. `readyAt` is only shown and counted in ages: it is `at` that delays a job.
 */
export type Past = Pick<
  Job,
  "attempts" | "tries" | "createdAt" | "readyAt" | "buriedAt" | "expiresAt" | "reason" | "failures"
>;

/** The jobs of a batch have one key and differ in position, so that they can share a record. */
export interface Idempotency {
  key: string;
  /** 0 to 999. Each position is deduplicated by itself, and a new one restarts the window of all. */
  position: number;
  /** 48 bits that stand for the body: a repeat with another digest is a conflict. */
  digest: number;
  windowMs: number;
}

export interface Stored {
  id: string;
  duplicate: boolean;
}

/** What a backend doesn't keep is left out; where something doesn't apply, 0 and "" do as well. */
export interface Job {
  id: string;
  state: State | Outcome;
  body: Buffer;
  /** The length of the whole body, where `body` is only its start. */
  bodyBytes?: number;
  contentType?: string;
  priority?: number;
  key?: string;
  unique?: string;
  attempts?: number;
  /** The attempts since the put or the last kick. */
  tries?: number;
  maxAttempts?: number;
  /** How often it has been replaced. */
  edits?: number;
  /** The job's own, whatever the length of its current reservation. */
  ttrMs?: number;
  ttlMs?: number;
  keepMs?: number;
  /** While pending: the delay, or the time, that applies once it has had its signals. */
  delayMs?: number;
  at?: number;
  meta?: string;
  extras?: string;
  /** Opaque text from its `links` or a signal. When such a job ends, a notice with that value is written. */
  notify?: string;
  /** While pending: the signals that it still lacks. */
  lacks?: number[];
  createdAt?: number;
  /** When it last became ready or, if delayed, when it will. */
  readyAt?: number;
  firstReservedAt?: number;
  reservedUntil?: number;
  /** While reserved: the `worker` of the ask. */
  worker?: string;
  buriedAt?: number;
  finishedAt?: number;
  /** When its `ttl` runs out. */
  expiresAt?: number;
  reason?: string;
  /** The last five releases, burials by a worker and timeouts, oldest first. A release that buries is one. */
  failures?: Failure[];
  /** 0 is a value. */
  progress?: number;
  result?: Payload;
  /** The server's own counters. */
  stats?: Stats;
}

export interface Failure {
  at: number;
  reason: string;
}

export interface Reserved extends Job {
  /** Like an id and a cursor, made of `A-Z a-z 0-9 _ . ~ -`. */
  receipt: string;
}

export interface Payload {
  body: Buffer;
  contentType: string;
}

export type Stats = Record<string, unknown>;
