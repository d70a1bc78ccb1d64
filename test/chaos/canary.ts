import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../support/servers.ts";

const RETRY_MS = 50;
const PATIENCE_MS = 60_000;

/** A worker on a quiet queue, whose long poll stays open through faults: a wake-up that is missed shows as a delay. */
export function startCanary(producer, worker) {
  const stop = new AbortController();
  let round = 0;
  let lastServed = 0;
  let lastError = "none";
  const note = (error) => (lastError = error.message);

  async function work() {
    const jobs = await worker.reserve({ wait: 300, max: 100, ttr: 2 }, { signal: stop.signal });
    if (jobs.length === 0) return;
    const results = await worker.ackAll(jobs);
    const served = jobs.filter((_, index) => results[index].status === 204).map(({ body }) => Number(body));
    lastServed = Math.max(lastServed, ...served);
  }

  (async () => {
    while (!stop.signal.aborted) await work().catch((error) => sleep(RETRY_MS, note(error)));
  })();

  return {
    /** Resolves once a job that was put after this call has been delivered and acknowledged. */
    async served() {
      const body = String(++round);
      const put = () => producer.put(body).catch(note);
      const timer = setInterval(put, 2 * RETRY_MS);
      put();
      try {
        await until(() => lastServed === round, "service", PATIENCE_MS);
      } catch {
        const counts = await worker.counts().then(JSON.stringify, String);
        throw new Error(`${worker.name} is not served. Its counts: ${counts}. Its last error: ${lastError}`);
      } finally {
        clearInterval(timer);
      }
    },
    close: () => stop.abort(),
  };
}
