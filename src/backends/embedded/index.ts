import { stat, statfs } from "node:fs/promises";
import { resolve } from "node:path";
import { ConfigError } from "../../errors/problem.ts";
import type { OpenBackend, Page } from "../backend.ts";
import { openDirectory } from "./directory.ts";
import type { Db } from "./disk/db.ts";
import { dataFile, FORMAT } from "./disk/layout.ts";
import { Engine } from "./engine.ts";
import { openQueue } from "./queue.ts";
import { headersAfter, isListed } from "./state/header.ts";
import { openStore } from "./store.ts";

export const open: OpenBackend = async ({ url, health, timeoutMs }) => {
  const path = url.slice("embedded:".length);
  if (path === "") throw new ConfigError("An embedded backend needs a directory, as in embedded:./jobgate-data.");
  const dir = resolve(path);
  const directory = await openDirectory(dir);
  const engine = new Engine(directory.lmdb, dir, health, timeoutMs);
  health.setUp();

  return {
    limits: { minBodyBytes: 0, maxBodyBytes: 2 ** 30 },
    store: openStore(engine),
    queue: (name, rules, report) => openQueue(engine, name, rules, report),
    list: (page) => engine.runAcrossQueues(() => listQueues(engine.db, page)),
    async status() {
      const [file, disk] = await Promise.all([stat(dataFile(dir)), statfs(dir)]);
      return {
        durable: true,
        stats: { format: FORMAT, fileBytes: file.size, freeDiskBytes: disk.bavail * disk.bsize },
      };
    },
    async close() {
      await engine.close();
      await directory.close();
    },
  };
};

function listQueues(db: Db, { cursor = "", limit }: Page): string[] {
  const now = Date.now();
  const names: string[] = [];
  // No name is longer than this, and a longer cursor may not fit in a key.
  for (const [name, header] of headersAfter(db, cursor.slice(0, 256))) {
    if (isListed(header, now) && names.push(name) >= limit) break;
  }
  return names;
}
