// Preloaded into a gateway, to tell what it holds after a full collection.
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { isMainThread } from "node:worker_threads";

function usage() {
  globalThis.gc();
  const { heapUsed, external, rss } = process.memoryUsage();
  return {
    heapMiB: (heapUsed + external) / 2 ** 20,
    residentMiB: rss / 2 ** 20,
    files: readdirSync("/dev/fd").length,
    timers: process.getActiveResourcesInfo().filter((kind) => kind === "Timeout").length,
  };
}

if (isMainThread) {
  createServer((_, response) => response.end(JSON.stringify(usage())))
    .listen(process.env.PROBE_PORT, "127.0.0.1")
    .unref();
}
