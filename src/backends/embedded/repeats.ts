import type { Idempotency } from "../job.ts";
import { keep, readLive } from "./kept.ts";
import { table } from "./layout.ts";
import type { Ledger } from "./ledger.ts";
import type { Tuple } from "./tuple.ts";

export interface Original {
  seq: number;
  digest: number;
}

/** What was put under one idempotency key, by position. */
interface KeyRecord {
  key: Tuple;
  originals: Map<number, Original>;
  /** Set once this call has added a position. */
  until?: number;
}

/** A queue's idempotency records, for the length of one put. */
export class Repeats {
  readonly #records = new Map<string, KeyRecord>();

  constructor(private readonly queue: Ledger) {}

  find(jobKey: string, idempotency: Idempotency): Original | undefined {
    return this.#load(jobKey, idempotency).originals.get(idempotency.position);
  }

  add(jobKey: string, idempotency: Idempotency, seq: number): void {
    const record = this.#load(jobKey, idempotency);
    record.originals.set(idempotency.position, { seq, digest: idempotency.digest });
    record.until = this.queue.now + idempotency.windowMs;
  }

  flush(): void {
    const { db, store } = this.queue;
    for (const { key, originals, until } of this.#records.values()) {
      if (until === undefined) continue;
      const earlier = db.get(key);
      if (earlier) store.expiry.cancel(key, earlier[0] as number);
      const parts: Tuple = [until];
      for (const [position, { seq, digest }] of originals) parts.push(position, seq, digest);
      keep(this.queue, key, parts);
    }
  }

  #load(jobKey: string, idempotency: Idempotency): KeyRecord {
    const name = scoped(jobKey, idempotency.key);
    let record = this.#records.get(name);
    if (record) return record;
    record = { key: [this.queue.name, table.idempotency, jobKey, idempotency.key], originals: new Map() };
    const parts = readLive(this.queue, record.key) ?? [];
    for (let at = 1; at < parts.length; at += 3) {
      record.originals.set(parts[at] as number, { seq: parts[at + 1] as number, digest: parts[at + 2] as number });
    }
    this.#records.set(name, record);
    return record;
  }
}

/** The length keeps ("a", "bc") apart from ("ab", "c"). */
export const scoped = (jobKey: string, value: string): string => `${jobKey.length} ${jobKey}${value}`;
