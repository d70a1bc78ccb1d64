// Preloaded into a gateway, to tell what it uses: /cpu in milliseconds, /memory in bytes after a full collection, and
// a CPU profile from /profile/start to /profile/stop. It is plain JavaScript so that the measured process runs no loader.
import { createServer } from "node:http";
import { Session } from "node:inspector/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { isMainThread } from "node:worker_threads";

const inspector = new Session();
/** Another thread unmaps what a collection freed. */
const releaseMs = 200;

const readings = {
  "/cpu"() {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000;
  },
  async "/memory"() {
    // Unlike gc(), this also gives back the pages that the start-up used, which would hide the growth after it.
    await inspector.post("HeapProfiler.collectGarbage");
    await sleep(releaseMs);
    return process.memoryUsage();
  },
  async "/profile/start"() {
    await inspector.post("Profiler.enable");
    return inspector.post("Profiler.start");
  },
  "/profile/stop": () => inspector.post("Profiler.stop"),
};

if (isMainThread) {
  inspector.connect();
  createServer(async (request, response) => response.end(JSON.stringify(await readings[request.url]?.())))
    .listen(process.env.PROBE_PORT, "127.0.0.1")
    .unref();
}
