import { stat, statfs } from "node:fs/promises";
import { resolve } from "node:path";
import { ConfigError } from "../../errors/problem.ts";
import type { OpenBackend } from "../backend.ts";
import { openDirectory } from "./directory.ts";
import { listQueues } from "./header.ts";
import { dataFile, FORMAT } from "./layout.ts";
import { openQueue } from "./queue.ts";
import { Store } from "./store.ts";

export const open: OpenBackend = async ({ url, health, timeoutMs }) => {
  const path = url.slice("embedded:".length);
  if (path === "") throw new ConfigError("An embedded backend needs a directory, as in embedded:./jobgate-data.");
  const dir = resolve(path);
  const directory = await openDirectory(dir);
  const store = new Store(directory.db, dir, health, timeoutMs);
  health.setUp();

  return {
    limits: { minBodyBytes: 0, maxBodyBytes: 2 ** 30 },
    queue: (name, rules, report) => openQueue(store, name, rules, report),
    list: ({ cursor, limit }) => store.runAcrossQueues(() => listQueues(store, cursor, limit)),
    async status() {
      const [file, disk] = await Promise.all([stat(dataFile(dir)), statfs(dir)]);
      return {
        durable: true,
        stats: { format: FORMAT, fileBytes: file.size, freeDiskBytes: disk.bavail * disk.bsize },
      };
    },
    async close() {
      await store.close();
      await directory.close();
    },
  };
};
