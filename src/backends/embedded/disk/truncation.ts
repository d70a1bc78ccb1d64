// LMDB maps its file into memory, so reading a page that was cut off kills the process with SIGBUS, and no message.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";
import { createRequire } from "node:module";
import { type LmdbStats, openLmdb } from "./lmdb.ts";

/** The two pages that describe a store, at their smallest. */
const LEAST_BYTES = 2 * 4096;

/** Reads the end of every value, and then starts a write, which reads the list of free pages. */
const READ_EVERYTHING = `
  const [lmdb, file] = process.argv.slice(1);
  const { open, ABORT } = require(lmdb);
  const db = open(file, { encoding: "binary", keyEncoding: "binary", overlappingSync: false });
  for (const key of db.getKeys()) db.getBinaryFast(key).at(-1);
  db.transactionSync(() => {
    db.put(Buffer.of(255), Buffer.alloc(2 ** 24));
    return ABORT;
  });
`;

export async function isTruncated(file: string): Promise<boolean> {
  const { size } = statSync(file);
  if (size < LEAST_BYTES) return true;
  const db = openLmdb(file, { readOnly: true });
  const { lastPageNumber, pageSize } = db.getStats() as LmdbStats;
  await db.close();
  if (size >= (lastPageNumber + 1) * pageSize) return false;
  // A sound file is short too if its last pages were freed before they were written. A process of its own finds out.
  const lmdb = createRequire(import.meta.url).resolve("lmdb");
  const { signal } = spawnSync(process.execPath, ["--eval", READ_EVERYTHING, lmdb, file], { stdio: "ignore" });
  return signal !== null;
}
