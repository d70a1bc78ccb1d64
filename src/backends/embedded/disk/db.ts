import type { Changes } from "./changes.ts";
import { type Lmdb, putBytes } from "./lmdb.ts";
import { NotCommitted } from "./not-committed.ts";
import { encodeTuple, type Key, type Tuple } from "./tuple.ts";

/** About what a key takes. */
const KEY_BYTES = 40;

interface Range {
  start: Key;
  end: Key;
  limit?: number;
  reverse?: boolean;
  exclusiveStart?: boolean;
}

/** The stored keys, as a call sees them inside its transaction. */
export class Db {
  /** The journal's, in a transaction that goes there. Any other writes straight to LMDB. */
  #changes: Changes | undefined;
  #bytesToLmdb = 0;

  constructor(private readonly lmdb: Lmdb) {}

  /** Runs the work of a transaction, and returns about how many bytes it wrote. */
  runWith(changes: Changes | undefined, work: () => void): number {
    const start = changes?.end ?? 0;
    this.#changes = changes;
    this.#bytesToLmdb = 0;
    work();
    return changes ? changes.end - start : this.#bytesToLmdb;
  }

  get(key: Key): Tuple | undefined {
    const change = this.#changes?.find(key);
    return change ? this.#changes!.tupleOf(change) : this.lmdb.get(key);
  }

  /** A copy of what `putBytes` stored, or of its start. */
  getBinary(key: Key, mostBytes = Infinity): Buffer | undefined {
    const change = this.#changes?.find(key);
    if (!change && mostBytes === Infinity) return this.lmdb.getBinary(key);
    const view = change ? this.#changes!.bytesOf(change) : this.lmdb.getBinaryFast(key);
    return view && Buffer.from(view.length > mostBytes ? view.subarray(0, mostBytes) : view);
  }

  getRange(range: Range): ReturnType<Lmdb["getRange"]> {
    this.#changes?.applyBetween(range.start, range.end);
    return this.lmdb.getRange(range as object);
  }

  getKeys(range: Range): ReturnType<Lmdb["getKeys"]> {
    this.#changes?.applyBetween(range.start, range.end);
    return this.lmdb.getKeys(range as object);
  }

  put(key: Key, value: Tuple): void {
    this.#write(key, value);
  }

  /** Stores bytes as they are, for `getBinary` to read. */
  putBytes(key: Key, bytes: Buffer): void {
    this.#write(key, bytes);
  }

  remove(key: Key): void {
    this.#write(key, undefined);
  }

  #write(key: Key, value: Tuple | Buffer | undefined): void {
    if (this.#changes) {
      if (!this.#changes.add(key, value)) throw new NotCommitted("tryAgain");
      return;
    }
    const bytes = Array.isArray(value) ? encodeTuple(value) : value;
    this.#bytesToLmdb += KEY_BYTES + (bytes?.length ?? 0);
    if (bytes) putBytes(this.lmdb, key, bytes);
    else this.lmdb.remove(key);
  }
}
