import { storeTable, under } from "./layout.ts";
import type { Store } from "./store.ts";
import type { Tuple } from "./tuple.ts";

/** Turns count both ways from here. */
const MIDDLE_TURN = 2 ** 52;

const unused = {
  ready: 0,
  delayed: 0,
  reserved: 0,
  buried: 0,
  /** Lines with a ready job, and those of them that have a key. */
  lines: 0,
  keys: 0,
  frontTurn: MIDDLE_TURN,
  backTurn: MIDDLE_TURN,
  /** Nothing is due before this, which spares most calls the search. */
  dueAt: Infinity,
  pausedUntil: 0,
  dropped: 0,
  droppedUntil: 0,
};

/** What a queue stores about itself. */
export type Header = typeof unused;

const fields = Object.keys(unused) as (keyof Header)[];
const keyOf = (name: string): Tuple => [storeTable.headers, name];
const holdsJobs = (header: Header): boolean => header.ready + header.delayed + header.reserved + header.buried > 0;
const neededUntil = (header: Header): number =>
  holdsJobs(header) ? Infinity : Math.max(header.pausedUntil, header.droppedUntil);

function unpack(parts: Tuple | undefined): Header {
  const header = { ...unused };
  if (parts) for (const [index, field] of fields.entries()) header[field] = parts[index] as number;
  return header;
}

export const loadHeader = ({ db }: Store, name: string): Header => unpack(db.get(keyOf(name)));

/** Writes nothing if nothing changed, so that a call which only looks needs no sync. */
export function saveHeader({ db, expiry }: Store, name: string, before: Header, header: Header, now: number): void {
  if (fields.every((field) => header[field] === before[field])) return;
  const key = keyOf(name);
  const [was, until] = [neededUntil(before), neededUntil(header)];
  if (was > 0 && was < Infinity) expiry.cancel(key, was);
  if (until <= now) return void db.remove(key);
  if (until < Infinity) expiry.schedule(key, until);
  db.put(
    key,
    fields.map((field) => header[field]),
  );
}

/** The names of the queues that hold a job or are paused. */
export function listQueues({ db }: Store, after: string | undefined, limit: number): string[] {
  const now = Date.now();
  const names: string[] = [];
  // No name is longer than this, and a longer cursor may not fit in a key.
  const start = keyOf(after?.slice(0, 256) ?? "");
  for (const { key, value } of db.getRange({ ...under([storeTable.headers]), start, exclusiveStart: true })) {
    const header = unpack(value);
    if (holdsJobs(header) || header.pausedUntil > now) names.push(key[1]);
    if (names.length >= limit) break;
  }
  return names;
}
