import type { Http } from "./http.ts";
import { Queue } from "./queue.ts";
import { timeMs } from "./timing.ts";

/** Keeps another queue busy during `work`, and gives the time of its slowest request. */
export async function longestStallMs(http: Http, work: () => Promise<void>): Promise<number> {
  const other = new Queue(http);
  let [working, longestMs] = [true, 0];
  async function timed<Answer>(request: Promise<Answer>): Promise<Answer> {
    const tookMs = await timeMs(() => request);
    longestMs = Math.max(longestMs, tookMs);
    return request;
  }
  async function keepBusy() {
    while (working) {
      await timed(other.put());
      await timed(other.acknowledge(await timed(other.reserve())));
    }
  }
  await other.cycle();
  await Promise.all([keepBusy(), work().finally(() => (working = false))]);
  return longestMs;
}
