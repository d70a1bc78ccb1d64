import { closeSync, fsyncSync, mkdirSync, openSync } from "node:fs";
import { dirname, join } from "node:path";
import { open } from "lmdb";
import { ConfigError } from "../../../errors/problem.ts";
import { type Db, dataFile, FORMAT, openDb, table } from "./layout.ts";

export interface Directory {
  db: Db;
  close(): Promise<void>;
}

/** Opens a data directory as its only gateway, and makes it if it is new. */
export async function openDirectory(dir: string): Promise<Directory> {
  const undo: (() => Promise<void>)[] = [];
  const close = async () => {
    while (undo.length > 0) await undo.pop()!();
  };
  try {
    const made = mkdirSync(dir, { recursive: true, mode: 0o700 });
    undo.push(await own(dir));
    const db = openDb(dataFile(dir));
    undo.push(() => db.close());
    db.transactionSync(() => checkFormat(db, dir));
    syncToDisk(dir);
    if (made) syncToDisk(dirname(made));
    return { db, close };
  } catch (error) {
    await close();
    if (error instanceof ConfigError) throw error;
    throw new ConfigError(`The data directory ${dir} can't be opened: ${(error as Error).message}`, { cause: error });
  }
}

/** A new file outlives a power cut only once its directory is synced too. */
export function syncToDisk(path: string): void {
  // Windows can't open a directory, and journals its entries by itself.
  if (process.platform === "win32") return;
  const descriptor = openSync(path, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/**
 * The owner is whoever is reading an empty database kept for the purpose. Node has no file locks, but LMDB backs each
 * reader with one, which the kernel drops however the process ends, and which a reused pid doesn't inherit.
 */
async function own(dir: string): Promise<() => Promise<void>> {
  const lock = open(join(dir, "owner.mdb"), { overlappingSync: false });
  // The write transaction keeps two starting gateways from both finding no owner.
  const { owner, reading } = lock.transactionSync(() => {
    const owner = /^\s*(\d+) \w+ \d+$/m.exec(lock.readerList())?.[1];
    return { owner, reading: owner ? undefined : lock.useReadTransaction() };
  });
  if (!reading) {
    await lock.close();
    throw new ConfigError(
      `The data directory ${dir} is in use by another gateway (process ${owner}). Stop that one, or give this one a directory of its own.`,
    );
  }
  return () => {
    reading.done();
    return lock.close();
  };
}

function checkFormat(db: Db, dir: string): void {
  const format = db.get([table.format])?.[0];
  if (format === undefined) db.put([table.format], [FORMAT]);
  else if (format !== FORMAT) {
    throw new ConfigError(
      `The data directory ${dir} has format ${format}, and this jobgate reads format ${FORMAT}. Upgrade jobgate, or use another directory.`,
    );
  }
}
