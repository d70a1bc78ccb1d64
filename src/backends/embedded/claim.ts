import { join } from "node:path";
import { open, type RootDatabaseOptions } from "lmdb";
import { ConfigError } from "../../errors/problem.ts";
import { FILE_MODE } from "./disk/lmdb.ts";

/**
 * Makes this process the owner of a data directory, until it calls what is returned.
 *
 * The owner is whoever is reading an empty database kept for the purpose. Node has no file locks, but LMDB backs each
 * reader with one, which the kernel drops however the process ends, and which a reused pid doesn't inherit.
 */
export async function claimDirectory(dir: string): Promise<() => Promise<void>> {
  const lock = open(join(dir, "owner.mdb"), {
    overlappingSync: false,
    permissionsMode: FILE_MODE,
  } as RootDatabaseOptions);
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
