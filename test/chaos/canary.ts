import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../support/servers.ts";

const RETRY_MS = 50;

/** A worker on a quiet queue, whose long poll stays open through faults: a wake-up that is missed shows as a delay. */
export function startCanary(producer, worker) {
  const stop = new AbortController();
  let round = 0;
  let lastServed = 0;

  async function work() {
    const jobs = await worker.reserve({ wait: 300, max: 100, ttr: 2 }, { signal: stop.signal });
    if (jobs.length === 0) return;
    const results = await worker.ackAll(jobs);
    const served = jobs.filter((_, index) => results[index].status === 204).map(({ body }) => Number(body));
    lastServed = Math.max(lastServed, ...served);
  }

  (async () => {
    while (!stop.signal.aborted) await work().catch(() => sleep(RETRY_MS));
  })();

  return {
    /** Resolves once a job that was put after this call has been delivered and acknowledged. */
    async served() {
      const body = String(++round);
      const put = () => producer.put(body).catch(() => {});
      const timer = setInterval(put, 2 * RETRY_MS);
      put();
      await until(() => lastServed === round, `service on ${worker.name}`, 60_000).finally(() => clearInterval(timer));
    },
    close: () => stop.abort(),
  };
}
