import { type Lmdb, putBytes } from "./layout.ts";
import { type Key, TupleReader, TupleWriter } from "./tuple.ts";

/** Beyond this, a transaction has enough work in it to be worth LMDB's own commit. */
export const MOST_CHANGE_BYTES = 32 * 1024;
/** LMDB's longest key, and the openings of the key and the value. */
const MOST_KEY_BYTES = 2048;
const REMOVED = 0;

/** The writes of one transaction, each as a key and then its value or `REMOVED`. */
export class Changes {
  readonly #writer = new TupleWriter(Buffer.allocUnsafeSlow(MOST_CHANGE_BYTES));
  /** Once this is set, no more are noted. */
  areTooMany = false;

  get areNone(): boolean {
    return this.#writer.at === 0 && !this.areTooMany;
  }

  add(key: Key, value: Buffer | undefined): void {
    const writer = this.#writer;
    this.areTooMany ||= writer.at + MOST_KEY_BYTES + (value?.length ?? 0) > MOST_CHANGE_BYTES;
    if (this.areTooMany) return;
    const start = writer.open();
    writer.key(key).close(start);
    if (value) writer.bytes(value);
    else writer.number(REMOVED);
  }

  written(): Buffer {
    return this.#writer.written();
  }

  clear(): void {
    this.#writer.at = 0;
    this.areTooMany = false;
  }
}

/** Makes the changes of several transactions again. Most keys come many times, and only the last time counts. */
export function redo(lmdb: Lmdb, source: Buffer, spans: [start: number, end: number][]): void {
  const reader = new TupleReader(source);
  const lastChangeAt = new Map<string, number>();
  for (const [start, end] of spans) {
    for (reader.at = start; reader.at < end; ) {
      const changeAt = reader.at;
      lastChangeAt.set(source.toString("latin1", reader.skip(), reader.at), changeAt);
      if (reader.isAtNumber) reader.number();
      else reader.skip();
    }
  }
  for (const changeAt of lastChangeAt.values()) {
    reader.at = changeAt;
    const key = new TupleReader(source, reader.skip()).key(reader.at);
    if (reader.isAtNumber) lmdb.remove(key);
    else putBytes(lmdb, key, reader.bytes());
  }
}
