import { join } from "node:path";
import { asBinary, open, type RootDatabase, type RootDatabaseOptions } from "lmdb";
import { encodeTuple, type Tuple, TupleReader, TupleWriter } from "./tuple.ts";

/** Raised with any change to the keys or records that an older gateway would misread. */
export const FORMAT = 1;

/** The store's own keys start with one of these. */
export const storeTable = { format: 0, sequence: 1, headers: 2, expiry: 3 } as const;

/** A queue's keys start with its name, and then one of these. Those of one job's life are close, to share pages. */
export const table = {
  jobs: 0,
  ages: 1,
  lines: 2,
  index: 3,
  reserved: 4,
  delayed: 5,
  buried: 6,
  ttl: 7,
  bodies: 8,
  unique: 9,
  idempotency: 10,
  outcomes: 11,
} as const;

/** The most jobs or records that one step of a long task handles, so that other requests pass between the steps. */
export const SLICE = 500;

// biome-ignore lint/suspicious/noExplicitAny: lmdb's type of a key leaves no room for an encoder of one's own.
export type Db = RootDatabase<Tuple, any>;

export const dataFile = (dir: string): string => join(dir, "jobs.mdb");

function decode(bytes: Uint8Array): Tuple {
  // lmdb may hand over a value of 16 MiB or more as a plain view of its map.
  const buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return new TupleReader(buffer).tuple(bytes.length);
}

export function openDb(dir: string, options: RootDatabaseOptions = {}): Db {
  return open(dataFile(dir), {
    keyEncoder: {
      writeKey: (key: Tuple, target: Buffer, start: number) => new TupleWriter(target, start).tuple(key).at,
      readKey: (source: Buffer, start: number, end: number) => new TupleReader(source, start).tuple(end),
    },
    encoder: { encode: encodeTuple, decode },
    // With this off, a commit has been synced by the time that it resolves, and one that fails has changed nothing.
    overlappingSync: false,
    // The committer does the batching. lmdb's own makes a promise that nobody can handle when a commit fails.
    eventTurnBatching: false,
    ...options,
  } as RootDatabaseOptions);
}

/** Stores bytes as they are, for `getBinary` to read. */
export function putBytes(db: Db, key: Tuple, bytes: Buffer): void {
  db.put(key, asBinary(bytes) as unknown as Tuple);
}

/** The range of the keys that go on from `prefix`, which ends in a number. */
export function under(prefix: Tuple): { start: Tuple; end: Tuple } {
  return { start: prefix, end: prefix.with(-1, (prefix.at(-1) as number) + 1) };
}
