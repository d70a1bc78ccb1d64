import type { Result } from "../errors/problem.ts";
import type { Health } from "./health.ts";

/**
 * What a driver gives the gateway. Everything that reaches it has been validated and checked against its
 * features and limits, except ids, receipts and cursors, which are any URL-safe text that a caller sent.
 *
 * Durations are whole milliseconds; times are milliseconds since the epoch. Every call has a deadline. One that
 * fails as a whole rejects with `health.unavailable()` if nothing was sent, else with `health.outcomeUnknown()`.
 */
export interface Backend {
  readonly limits: Limits;
  /** Does no I/O. The gateway drops handles and makes new ones at will, so lasting state lives in the backend. */
  queue(name: string, rules: Rules, report: Report): Queue;
  /** The names of queues that hold a job or are paused, in code-unit order, after `page.cursor`, itself a name. */
  list(page: Page): Promise<string[]>;
  status(): Promise<Status>;
  /** Where reservations belong to a connection: how many connections are open, and how many may be. */
  pool?(): { open: number; max: number };
  /** Where reservations belong to a connection: the id of the gateway that issued this receipt. */
  holderOf?(receipt: string): string | undefined;
  /** Where reservations belong to a connection: resolves once this gateway holds none, or after `graceMs`. */
  drain?(graceMs: number): Promise<void>;
  close(): Promise<void>;
}

/** Resolves once the first attempt to connect has ended, however it ended. Rejects only with a `ConfigError`. */
export type OpenBackend = (options: BackendOptions) => Promise<Backend>;

export interface BackendOptions {
  url: string;
  health: Health;
  /** Letters, digits and `-`. */
  gatewayId: string;
  connectTimeoutMs: number;
  /** The deadline of a call. */
  timeoutMs: number;
  /** Redis: what every key starts with. */
  prefix?: string;
  /** Redis: how many replicas must hold a write before it is answered. */
  replicas?: number;
  /** Redis: PEM text. */
  tls?: { ca?: string; cert?: string; key?: string };
  /** beanstalkd and Kestrel: the most connections to one server. */
  connections?: number;
  /** beanstalkd: the size of a socket's read buffer. */
  readBufferBytes?: number;
  /** Kestrel: the pause between empty answers from a server that doesn't block. */
  emptyQueueDelayMs?: number;
}

export interface Limits {
  readonly minBodyBytes: number;
  /** Read at each put, since a server tells its limit only once it is connected. */
  readonly maxBodyBytes: number;
  /** Set where the backend allows fewer names than the API. `rule` completes "its queue names are …". */
  readonly queueName?: { pattern: RegExp; rule: string };
}

export interface Status {
  /** Whether a stored job outlives a restart of the server. */
  durable: boolean;
  stats: Stats;
}

export type Stats = Record<string, unknown>;

export interface Queue {
  /**
   * A group is one caller's jobs, stored all or nothing where the server can do that. A group's `Problem` has
   * `item` if one job caused it, and is `outcome_unknown` with `ids` if only some were stored.
   */
  put(groups: NewJob[][]): Promise<Result<Stored[]>[]>;
  /** Serves the asks in order, and never waits. */
  reserve(asks: Ask[]): Promise<Taken>;
  settle(items: Settle[]): Promise<Result<undefined>[]>;
  /**
   * Calls `wake`, never synchronously, when a reserve may give a job or a sooner `nextDueMs` than the last one
   * did, even if that came about before the watch began. It may wake needlessly, and lasts through outages.
   */
  watch(wake: () => void): Stop;
  counts(): Promise<Counts>;
  /** A bounded slice: a page may be short, or even empty, and still have a `next`. */
  peek(query: PeekQuery): Promise<Paged<Job>>;
  /** A bounded slice of a kick or purge. The gateway calls again with `next` until there is none. */
  sweep(what: Sweep): Promise<Swept>;
  readonly byId?: ById;
  /** `Infinity` pauses until resumed, and 0 resumes. */
  pause?(forMs: number): Promise<void>;
  /** Like `watch`, for any change to one job that was put with `keep`. Its first call comes once it is listening. */
  follow?(id: string, changed: () => void): Stop;
}

/** Each rejects with a `refusal`. */
export interface ById {
  /** Also finds a job that has ended, for as long as it is kept. */
  get(id: string): Promise<Job>;
  reserve(id: string, ttrMs: number | undefined): Promise<Reserved>;
  kick(id: string): Promise<void>;
  cancel(id: string, force: boolean): Promise<void>;
}

export type Stop = () => void;

/** A queue's policy. A limit of 0 means none. */
export interface Rules {
  /** The length of a reservation where neither the job nor the ask has one. */
  ttrMs: number;
  /** For jobs that have no limit of their own. */
  maxAttempts: number;
  maxLength: number;
  maxPerKey: number;
  keyConcurrency: number;
  /** The delay of a release that names none. `attempt` counts from 1, since the put or the last kick. */
  backoffMs(attempt: number): number;
}

/** What became of jobs that the gateway can't tell from a call's results. `buried` counts every burial. */
export type Effect = "timedOut" | "buried" | "dropped";
export type Report = (effect: Effect, jobs: number) => void;

export const states = ["ready", "delayed", "reserved", "buried"] as const;
export type State = (typeof states)[number];
export type Outcome = "completed" | "cancelled" | "dropped";

/** 0 and "" mean "none". */
export interface NewJob {
  body: Buffer;
  /** At most 255 characters of Latin-1, none of them a control character. */
  contentType: string;
  priority: number;
  delayMs: number;
  ttrMs: number;
  ttlMs: number;
  keepMs: number;
  maxAttempts: number;
  /** Like `unique` and an idempotency key: any well-formed text, NUL included, of at most 220 bytes. */
  key: string;
  unique: string;
  /** JSON text, opaque to the backend. */
  meta: string;
  idempotency: Idempotency | undefined;
}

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

export interface Ask {
  max: number;
  /** The ask ends before the job whose body would take it past this. It always gets its first job. */
  maxBytes: number;
  /** Overrides the job's own. */
  ttrMs: number | undefined;
  /** At most one job of each key; jobs without a key count as one key. */
  round: boolean;
}

export interface Taken {
  /** One list for each ask. */
  jobs: Reserved[][];
  /**
   * When the last ask got nothing: how long until a delay, a reservation or a pause ends, unless `watch` will tell.
   * 0 means that work which is already due was cut short, so the gateway asks again at once.
   */
  nextDueMs?: number;
}

/** What a backend doesn't keep is left out; where something doesn't apply, 0 and "" do as well. */
export interface Job {
  id: string;
  state: State | Outcome;
  body: Buffer;
  contentType?: string;
  priority?: number;
  key?: string;
  attempts?: number;
  /** The job's own, whatever the length of its current reservation. */
  ttrMs?: number;
  keepMs?: number;
  meta?: string;
  createdAt?: number;
  /** When it last became ready or, if delayed, when it will. */
  readyAt?: number;
  reservedUntil?: number;
  buriedAt?: number;
  /** When its `ttl` runs out. */
  expiresAt?: number;
  reason?: string;
  /** 0 is a value. */
  progress?: number;
  result?: Payload;
  /** The server's own counters. */
  stats?: Stats;
}

export interface Reserved extends Job {
  /** Like an id and a cursor, made of `A-Z a-z 0-9 _ . ~ -`. */
  receipt: string;
}

export interface Payload {
  body: Buffer;
  contentType: string;
}

export type Settle = { id: string; receipt: string } & (
  | { action: "delete"; result?: Payload }
  | { action: "release"; priority?: number; delayMs?: number; reason?: string }
  | { action: "bury"; priority?: number; reason?: string }
  | { action: "touch"; ttrMs?: number; progress?: number }
  // Gives back a job that was never delivered: same place, attempt not counted. The last one taken comes first.
  | { action: "unreserve" }
);

export interface Counts {
  ready: number;
  delayed: number;
  reserved: number;
  buried: number;
  keys: number;
  dropped: number;
  paused: boolean;
  /** 0 when no job is ready; left out where the server can't tell. */
  oldestReadyAgeMs?: number;
  stats?: Stats;
}

export interface Page {
  limit: number;
  cursor?: string;
}

export interface Paged<T> {
  items: T[];
  next?: string;
}

/** A page ends before the job whose body would take it past `maxBytes`, unless that is its first. */
export interface PeekQuery extends Page {
  state: State;
  key?: string;
  maxBytes: number;
}

export type Sweep = { cursor?: string } & (
  | { action: "kick"; state: "buried" | "delayed"; key?: string; max: number }
  | { action: "purge"; state: State; key?: string }
  // The last step of deleting a queue: its pause, count of drops, outcomes and idempotency records.
  | { action: "forget" }
);

export interface Swept {
  count: number;
  next?: string;
}
