import { existsSync, mkdirSync, readdirSync, renameSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import { ConfigError } from "../../errors/problem.ts";
import { syncToDisk } from "./disk/directory.ts";
import { dataFile, openDb } from "./disk/layout.ts";

/** Copies a store as of one commit into a new data directory. A gateway may be running on it. */
export async function backUp(dir: string, target: string): Promise<void> {
  if (!existsSync(dataFile(dir))) {
    throw new ConfigError(`${dir} holds no embedded store. Name the gateway's data directory with --data.`);
  }
  mkdirSync(target, { recursive: true, mode: 0o700 });
  if (readdirSync(target).length > 0) {
    throw new ConfigError(`${target} is not empty. Give each backup a new or empty directory.`);
  }
  // Only a whole copy gets the name that a gateway opens.
  const unfinished = `${dataFile(target)}.unfinished`;
  const db = openDb(dataFile(dir), { readOnly: true });
  try {
    await db.backup(unfinished, false);
    syncToDisk(unfinished);
    renameSync(unfinished, dataFile(target));
    syncToDisk(target);
    syncToDisk(dirname(target));
  } finally {
    rmSync(unfinished, { force: true });
    await db.close();
  }
}
