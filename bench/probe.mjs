// Preloaded into a gateway, to tell what it uses: /cpu in milliseconds, /memory in bytes after a full collection.
// It is plain JavaScript so that the measured process runs no loader.
import { createServer } from "node:http";
import { isMainThread } from "node:worker_threads";

const readings = {
  "/cpu"() {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000;
  },
  "/memory"() {
    globalThis.gc();
    return process.memoryUsage();
  },
};

if (isMainThread) {
  createServer((request, response) => response.end(JSON.stringify(readings[request.url]?.())))
    .listen(process.env.PROBE_PORT, "127.0.0.1")
    .unref();
}
