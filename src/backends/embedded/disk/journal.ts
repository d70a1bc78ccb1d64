import { randomInt } from "node:crypto";
import {
  appendFileSync,
  closeSync,
  constants,
  existsSync,
  openSync,
  readFileSync,
  statSync,
  write,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { crc32 } from "node:zlib";
import { MOST_CHANGE_BYTES, redo } from "./changes.ts";
import { FILE_MODE, type Lmdb, type LmdbStats, table } from "./layout.ts";
import { syncToDisk } from "./sync.ts";

const JOURNAL_BYTES = 512 * 1024;
/** An entry opens with the length of its changes and their checksum. */
const OPENING_BYTES = 8;

const writeAt = promisify(write);

export const journalFile = (dir: string): string => join(dir, "jobs.journal");

export function readJournal(dir: string): Buffer {
  const bytes = Buffer.alloc(JOURNAL_BYTES);
  if (existsSync(journalFile(dir))) readFileSync(journalFile(dir)).copy(bytes);
  return bytes;
}

/**
 * The transactions that have been answered since LMDB's last commit, an entry for each.
 *
 * Each checksum goes on from the one before, and the first from the id of LMDB's last commit. So the entries end
 * at one that a crash tore, and LMDB's next commit makes all of them void, with no write to this file.
 */
export class Journal {
  #entries: [start: number, end: number][] = [];
  #lastChecksum: number | undefined;
  #descriptor: number | undefined;

  /** `bytes` are those of the file, and are kept the same as it. */
  constructor(
    private readonly lmdb: Lmdb,
    private readonly bytes: Buffer,
  ) {
    while (this.#readEntry());
  }

  get isEmpty(): boolean {
    return this.#entries.length === 0;
  }

  get hasRoom(): boolean {
    return this.#end + OPENING_BYTES + MOST_CHANGE_BYTES <= JOURNAL_BYTES;
  }

  get isWritable(): boolean {
    return this.#descriptor !== undefined;
  }

  /** The file has its whole length from the start, so that an entry changes nothing else that would need a sync. */
  openForWriting(dir: string): void {
    const file = journalFile(dir);
    if (statSync(file, { throwIfNoEntry: false })?.size !== JOURNAL_BYTES) {
      appendFileSync(file, "", { mode: FILE_MODE });
      writeFileSync(file, this.bytes, { flag: "r+", flush: true });
      syncToDisk(dir);
    }
    this.#descriptor = openSync(file, constants.O_WRONLY | constants.O_DSYNC);
  }

  /** Adds an entry, and resolves once it is on the disk. */
  async append(changes: Buffer): Promise<void> {
    const { bytes } = this;
    const at = this.#end;
    const checksum = this.#checksumOf(changes);
    bytes.writeUInt32LE(changes.length, at);
    bytes.writeUInt32LE(checksum, at + 4);
    const length = OPENING_BYTES + changes.copy(bytes, at + OPENING_BYTES);
    const { bytesWritten } = await writeAt(this.#descriptor!, bytes, at, length, at);
    if (bytesWritten < length) throw new Error("a write to the journal was cut short");
    this.#entries.push([at + OPENING_BYTES, at + length]);
    this.#lastChecksum = checksum;
  }

  /** Makes its changes in the transaction that is open. */
  redo(): void {
    redo(this.lmdb, this.bytes, this.#entries);
  }

  /** Makes its changes in a transaction that is to be committed. */
  moveToLmdb(): void {
    this.redo();
    // A backup and its store count their commits alike, but mustn't take each other's journal. And LMDB would skip a
    // commit that changed nothing, which would leave the journal in force.
    this.lmdb.put([table.journal], [randomInt(2 ** 32)]);
  }

  /** For after a commit of LMDB that holds its changes. */
  clear(): void {
    this.#entries = [];
    this.#lastChecksum = undefined;
  }

  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
  }

  get #end(): number {
    return this.#entries.at(-1)?.[1] ?? 0;
  }

  #checksumOf(changes: Buffer): number {
    const { lmdb } = this;
    this.#lastChecksum ??= crc32(`${(lmdb.getStats() as LmdbStats).lastTxnId} ${lmdb.get([table.journal])?.[0]}`);
    return crc32(changes, this.#lastChecksum);
  }

  #readEntry(): boolean {
    if (!this.hasRoom) return false;
    const start = this.#end + OPENING_BYTES;
    const end = start + this.bytes.readUInt32LE(this.#end);
    const checksum = this.#checksumOf(this.bytes.subarray(start, end));
    if (end === start || checksum !== this.bytes.readUInt32LE(this.#end + 4)) return false;
    this.#entries.push([start, end]);
    this.#lastChecksum = checksum;
    return true;
  }
}
