import { stat, statfs } from "node:fs/promises";
import { resolve } from "node:path";
import { ConfigError } from "../../errors/problem.ts";
import type { OpenBackend } from "../backend.ts";
import { openDirectory } from "./directory.ts";
import { FORMAT } from "./disk/layout.ts";
import { dataFile } from "./disk/lmdb.ts";
import { Engine } from "./engine.ts";
import { listQueues } from "./operations/list.ts";
import { openQueue } from "./queue.ts";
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
