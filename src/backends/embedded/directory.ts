import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { ConfigError, Problem } from "../../errors/problem.ts";
import { claimDirectory } from "./claim.ts";
import { journalFile } from "./disk/journal.ts";
import { FORMAT, table } from "./disk/layout.ts";
import { dataFile, type Lmdb, openLmdb } from "./disk/lmdb.ts";
import { syncToDisk } from "./disk/sync.ts";
import { isTruncated } from "./disk/truncation.ts";

export interface Directory {
  lmdb: Lmdb;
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
    undo.push(await claimDirectory(dir));
    await prepareFile(dir);
    const lmdb = openLmdb(dataFile(dir));
    undo.push(() => lmdb.close());
    if (made) syncToDisk(dirname(made));
    return { lmdb, close };
  } catch (error) {
    await close();
    if (error instanceof ConfigError) throw error;
    throw new ConfigError(`The data directory ${dir} can't be opened: ${(error as Error).message}`, { cause: error });
  }
}

/** Sees to it that the directory has a file of today's format. */
async function prepareFile(dir: string): Promise<void> {
  const file = dataFile(dir);
  if (!existsSync(file)) return writeFile(file);
  if (await isTruncated(file)) {
    throw new ConfigError(
      `${file} is truncated, as by a copy that didn't finish. Restore it from a backup, or remove it to start with no jobs.`,
    );
  }
  const format = await formatOf(file);
  if (format === 1) return migrate(file);
  if (format !== FORMAT) {
    throw new ConfigError(
      `The data directory ${dir} has format ${format}, and this jobgate reads format ${FORMAT}. Upgrade jobgate, or use another directory.`,
    );
  }
}

async function formatOf(file: string): Promise<unknown> {
  const lmdb = openLmdb(file, { readOnly: true });
  // jobgate 0.1.0 made its file first, and wrote the format afterwards.
  const format = lmdb.get([table.format])?.[0] ?? 1;
  await lmdb.close();
  return format;
}

async function migrate(file: string): Promise<void> {
  const { copyFormat1 } = await import("./migration/copy.ts");
  try {
    await writeFile(file, (dir, lmdb) => copyFormat1(file, dir, lmdb));
  } catch (error) {
    if (!(error instanceof Problem && error.code === "backend_full")) throw error;
    throw new ConfigError(
      `${file} has format 1, and its disk lacks the room for a copy in format ${FORMAT}. The file is unchanged. Make room, or drain its queues with jobgate 0.1.0.`,
    );
  }
}

/** Builds a store in a folder of its own, so that whenever the process dies, `file` is either as it was or whole. */
async function writeFile(file: string, fill?: (dir: string, lmdb: Lmdb) => Promise<void>): Promise<void> {
  const unfinished = join(dirname(file), "jobs.unfinished");
  rmSync(unfinished, { recursive: true, force: true });
  try {
    const lmdb = openLmdb(dataFile(unfinished));
    try {
      lmdb.putSync([table.format], [FORMAT]);
      await fill?.(unfinished, lmdb);
    } finally {
      await lmdb.close();
    }
    // Neither belongs to the new file. A backup may still be reading the old one, by its table of readers.
    for (const path of [journalFile(dirname(file)), `${file}-lock`]) rmSync(path, { force: true });
    renameSync(dataFile(unfinished), file);
    syncToDisk(dirname(file));
  } finally {
    rmSync(unfinished, { recursive: true, force: true });
  }
}
