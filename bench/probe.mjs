// Preloaded into a gateway, to tell what it uses: /cpu in milliseconds, /memory in bytes after a full collection, and
// a CPU profile from /profile/start to /profile/stop. It is plain JavaScript so that the measured process runs no loader.
import { createServer } from "node:http";
import { Session } from "node:inspector/promises";
import { isMainThread } from "node:worker_threads";

const inspector = new Session();

const readings = {
  "/cpu"() {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000;
  },
  "/memory"() {
    globalThis.gc();
    return process.memoryUsage();
  },
  async "/profile/start"() {
    inspector.connect();
    await inspector.post("Profiler.enable");
    return inspector.post("Profiler.start");
  },
  "/profile/stop": () => inspector.post("Profiler.stop"),
};

if (isMainThread) {
  createServer(async (request, response) => response.end(JSON.stringify(await readings[request.url]?.())))
    .listen(process.env.PROBE_PORT, "127.0.0.1")
    .unref();
}
