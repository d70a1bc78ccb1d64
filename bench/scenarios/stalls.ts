import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { warmed } from "../contenders.ts";
import { longestStallMs } from "../load/bystander.ts";
import { type Counts, Queue } from "../load/queue.ts";
import { timeMs } from "../load/timing.ts";
import { show } from "../report/numbers.ts";
import { atMost } from "../report/row.ts";
import type { Scenario } from "../scenario.ts";
import { titles } from "../stage.ts";

/** The other queue is busy from this long before the jobs change. */
const leadMs = 200;

/**
 * Fills the queue with jobs whose `option` runs out at one moment, and returns just before it. The moment has to be
 * chosen first, so a fill that takes longer than `allowedMs` starts over with twice the time.
 */
async function fillForOneMoment(queue: Queue, jobs: number, option: "delay" | "ttl", allowedMs: number): Promise<void> {
  const moment = performance.now() + allowedMs + leadMs;
  const leftMs = () => Math.round(moment - performance.now());
  await queue.fill(jobs, () => ({ [option]: Math.max(leftMs(), leadMs) / 1000 }));
  if (leftMs() > leadMs) return sleep(leftMs() - leadMs);
  await queue.http.json(200, "DELETE", queue.path);
  return fillForOneMoment(queue, jobs, option, allowedMs * 2);
}

export const stalls: Scenario = {
  title: "The slowest request of one queue while all the jobs of another change at once",
  async *run(stage, settings) {
    for (const kind of settings.backends) {
      // beanstalkd kicks and purges one job a round trip, which would take minutes.
      const jobs = kind === "beanstalk" ? settings.jobs / 20 : settings.jobs;
      const { http } = await warmed(await stage.gateway(kind));
      const queue = new Queue(http);
      const row = async (what: string, work: () => Promise<void>) => ({
        name: `${titles[kind]}, ${show(jobs)} ${what}`,
        unit: "ms",
        samples: [await longestStallMs(http, work)],
        target: atMost(100),
      });
      const sweep = (path: string, answer: object) => async () =>
        assert.deepEqual(await http.json(200, "POST", queue.path + path), answer);
      // Time is lazy, and it is the counts that make a queue work through all that is due.
      const untilAll = (what: string, done: (counts: Counts) => boolean) => async () => {
        const deadline = performance.now() + 300_000;
        while (!done(await queue.counts())) {
          assert.ok(performance.now() < deadline, `Not all the jobs ${what}`);
          await sleep(200);
        }
      };

      const fillMs = await timeMs(() => queue.fill(jobs, () => ({ delay: 3600 })));
      const allowedMs = fillMs * 1.6 + 500;
      yield await row("kicked", sweep("/kick?state=delayed", { kicked: jobs }));
      yield await row("purged", sweep("/purge?state=ready", { deleted: jobs }));
      if (kind !== "beanstalk") {
        await fillForOneMoment(queue, jobs, "ttl", allowedMs);
        yield await row(
          "expire",
          untilAll("expired", ({ ready, dropped }) => ready === 0 && dropped >= jobs),
        );
      }
      await fillForOneMoment(queue, jobs, "delay", allowedMs);
      yield await row(
        "fall due",
        untilAll("fell due", ({ ready }) => ready === jobs),
      );
      await stage.clear();
    }
  },
};
