import { Changes } from "./changes.ts";
import { type Lmdb, putBytes } from "./layout.ts";
import { encodeTuple, type Key, type Tuple } from "./tuple.ts";

/** The stored keys, as a call sees them inside its transaction. Every write is noted, for the journal. */
export class Db {
  readonly changes = new Changes();
  readonly get: Lmdb["get"];
  readonly getBinary: Lmdb["getBinary"];
  readonly getBinaryFast: Lmdb["getBinaryFast"];
  readonly getRange: Lmdb["getRange"];
  readonly getKeys: Lmdb["getKeys"];

  constructor(private readonly lmdb: Lmdb) {
    this.get = lmdb.get.bind(lmdb);
    this.getBinary = lmdb.getBinary.bind(lmdb);
    this.getBinaryFast = lmdb.getBinaryFast.bind(lmdb);
    this.getRange = lmdb.getRange.bind(lmdb);
    this.getKeys = lmdb.getKeys.bind(lmdb);
  }

  put(key: Key, value: Tuple): void {
    this.putBytes(key, encodeTuple(value));
  }

  /** Stores bytes as they are, for `getBinary` to read. */
  putBytes(key: Key, bytes: Buffer): void {
    this.changes.add(key, bytes);
    putBytes(this.lmdb, key, bytes);
  }

  remove(key: Key): void {
    this.changes.add(key, undefined);
    this.lmdb.remove(key);
  }
}
