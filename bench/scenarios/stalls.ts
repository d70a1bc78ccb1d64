import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import type { Http } from "../load/http.ts";
import { Queue } from "../load/queue.ts";
import { timeMs } from "../load/timing.ts";
import { show } from "../report/numbers.ts";
import { atMost } from "../report/row.ts";
import type { Scenario } from "../scenario.ts";
import { titles } from "../stage.ts";

/** Keeps another queue busy during `work`, and gives the time of its slowest request. */
async function longestStallMs(http: Http, work: () => Promise<void>): Promise<number> {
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

/** Fills the queue with jobs whose `option` runs out at one moment, and returns just before it. */
async function fillForOneMoment(queue: Queue, jobs: number, option: "delay" | "ttl", fillMs: number) {
  const moment = performance.now() + fillMs * 1.3 + 1000;
  await queue.fill(jobs, () => {
    const seconds = Math.round(moment - performance.now()) / 1000;
    assert.ok(seconds > 0.1, "This fill took far longer than the first. Run the benchmark on a quiet machine.");
    return { [option]: seconds };
  });
  await sleep(Math.max(0, moment - performance.now() - 100));
}

export const stalls: Scenario = {
  title: "The slowest request of one queue while all the jobs of another change at once",
  async *run(stage, settings) {
    for (const kind of settings.backends) {
      // beanstalkd kicks and purges one job a round trip, which would take minutes.
      const jobs = kind === "beanstalk" ? settings.jobs / 20 : settings.jobs;
      const { http } = await stage.gateway(kind);
      const queue = new Queue(http);
      const row = async (what: string, work: () => Promise<void>) => ({
        name: `${titles[kind]}, ${show(jobs)} jobs ${what}`,
        unit: "ms",
        samples: [await longestStallMs(http, work)],
        target: atMost(100),
      });
      const sweep = (path: string, answer: object) => async () =>
        assert.deepEqual(await http.json(200, "POST", queue.path + path), answer);
      // Time is lazy, and it is the counts that make a queue work through all that is due.
      const untilAll = (state: "ready" | "dropped") => async () => {
        const deadline = performance.now() + 300_000;
        while ((await queue.counts())[state] !== jobs) {
          assert.ok(performance.now() < deadline, `Not all the jobs became ${state}`);
          await sleep(200);
        }
      };

      const fillMs = await timeMs(() => queue.fill(jobs, () => ({ delay: 3600 })));
      yield await row("kicked", sweep("/kick?state=delayed", { kicked: jobs }));
      yield await row("purged", sweep("/purge?state=ready", { deleted: jobs }));
      if (kind !== "beanstalk") {
        await fillForOneMoment(queue, jobs, "ttl", fillMs);
        yield await row("expire", untilAll("dropped"));
      }
      await fillForOneMoment(queue, jobs, "delay", fillMs);
      yield await row("fall due", untilAll("ready"));
      await stage.clear();
    }
  },
};
