import { join } from "node:path";
import { asBinary, open, type RootDatabase, type RootDatabaseOptions } from "lmdb";
import { decodeTuple, encodeTuple, type Key, LAST, type Tuple, TupleReader, TupleWriter } from "./tuple.ts";

/** Raised with any change to the keys or records that an older gateway would misread. */
export const FORMAT = 2;

/** Every key starts with one of these. The comments give the rest of it. */
export const table = {
  /** The same bytes in every format, so that any gateway can tell whether it may go on. */
  format: 0,
  sequence: 1,
  /** queue, `part`, … */
  queues: 2,
  /** time, the key that is removed then */
  expiry: 3,
  /** queue, sequence */
  bodies: 4,
  /** queue, sequence */
  outcomes: 5,
  /** queue, sequence */
  results: 6,
  /** queue, outcome, time, sequence */
  history: 7,
  /** queue, key, idempotency key */
  idempotency: 8,
  /** kind, queue, name */
  records: 9,
  /** kind, queue, name */
  recordValues: 10,
  /** kind, time, queue, name */
  recordsDue: 11,
  /** A random number that ties the journal to this file. */
  journal: 12,
} as const;

/** The parts of a queue lie side by side, so that a call on a short queue rewrites one page of the file. */
export const part = {
  header: 0,
  jobs: 1,
  ages: 2,
  reserved: 3,
  index: 4,
  lines: 5,
  lineJobs: 6,
  lineTimers: 7,
  delayed: 8,
  buried: 9,
  pending: 10,
  ttl: 11,
  unique: 12,
} as const;

/** The bytes of a key, a character for each. */
export type EncodedKey = string;

export const queueKey = (queue: string, ...rest: Key): Key => [table.queues, queue, ...rest];

/** The most jobs or records that one step of a long task handles, so that other requests pass between the steps. */
export const SLICE = 500;

// biome-ignore lint/suspicious/noExplicitAny: lmdb's type of a key leaves no room for an encoder of one's own.
export type Lmdb = RootDatabase<Tuple, any>;

/** Of what lmdb's `getStats` gives. */
export interface LmdbStats {
  lastTxnId: number;
  pageSize: number;
  lastPageNumber: number;
  treeBranchPageCount: number;
  treeLeafPageCount: number;
  overflowPages: number;
}

/** Bodies are for the gateway's user alone, whatever the directory allows. */
export const FILE_MODE = 0o600;

export const dataFile = (dir: string): string => join(dir, "jobs.mdb");

export function openLmdb(file: string, options: RootDatabaseOptions = {}): Lmdb {
  return open(file, {
    keyEncoder: {
      writeKey: (key: Key | EncodedKey, target: Buffer, start: number) =>
        typeof key === "string"
          ? start + target.write(key, start, "latin1")
          : new TupleWriter(target, start).key(key).at,
      readKey: (source: Buffer, start: number, end: number) => new TupleReader(source, start).key(end),
    },
    encoder: { encode: encodeTuple, decode: decodeTuple },
    // With this off, a commit has been synced by the time that it resolves, and one that fails has changed nothing.
    overlappingSync: false,
    // The committer does the batching. lmdb's own makes a promise that nobody can handle when a commit fails.
    eventTurnBatching: false,
    permissionsMode: FILE_MODE,
    ...options,
  } as RootDatabaseOptions);
}

/** Stores bytes as they are, for `getBinary` to read. */
export function putBytes(lmdb: Lmdb, key: Key | EncodedKey, bytes: Buffer): void {
  lmdb.put(key, asBinary(bytes) as unknown as Tuple);
}

/** The range of the keys that start with `prefix`. With `after`, it leaves out those up to and under `prefix + after`. */
export function under(prefix: Key, after?: Key): { start: Key; end: Key } {
  return { start: after ? [...prefix, ...after, LAST] : prefix, end: [...prefix, LAST] };
}
