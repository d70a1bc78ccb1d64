import assert from "node:assert/strict";
import { longestStallMs } from "../load/bystander.ts";
import { type Job, Queue } from "../load/queue.ts";
import { timeMs } from "../load/timing.ts";
import { show } from "../report/numbers.ts";
import { atMost, under } from "../report/row.ts";
import type { Scenario } from "../scenario.ts";
import { storesOf, titles } from "../stage.ts";

const wanted = 50;

/** Buries `count` jobs, of which a few, evenly spread, have a meta value and a reason of their own. */
async function buryMany(queue: Queue, count: number): Promise<void> {
  await queue.fill(count, (index) => ({ meta: { customer: index % (count / wanted) === 0 ? "acme" : `c${index}` } }));
  const burial = (job: Job) => ({ action: "bury", reason: job.meta!.customer === "acme" ? "no address" : "timeout" });
  const bury = async (): Promise<void> => {
    const jobs = await queue.reserveMany("?max=1000");
    if (jobs.length > 0) return queue.settleAll(jobs, burial).then(bury);
  };
  await Promise.all([bury(), bury()]);
}

async function find(queue: Queue, filter: string): Promise<void> {
  let found = 0;
  let cursor: string | undefined;
  do {
    const query = `state=buried&limit=100&${filter}${cursor ? `&cursor=${cursor}` : ""}`;
    const page = await queue.http.json<{ jobs: Job[]; next?: string }>(200, "GET", `${queue.path}/jobs?${query}`);
    found += page.jobs.length;
    cursor = page.next;
  } while (cursor);
  assert.equal(found, wanted);
}

export const filters: Scenario = {
  title: `Finding ${wanted} buried jobs with a filter`,
  async *run(stage, settings) {
    for (const kind of storesOf(settings.backends)) {
      const { http } = await stage.gateway(kind);
      for (const [count, filter, seconds] of [
        [settings.jobs / 10, "reason=address", 2],
        [settings.jobs, "meta.customer=acme", 20],
      ] as const) {
        const queue = new Queue(http);
        await buryMany(queue, count);
        let tookMs = 0;
        const stallMs = await longestStallMs(http, async () => {
          tookMs = await timeMs(() => find(queue, filter));
        });
        const name = `${titles[kind]}, by ${/^\w+/.exec(filter)} among ${show(count)}`;
        yield { name, unit: "s", samples: [tookMs / 1000], target: under(seconds) };
        yield { name: "another queue's slowest request", unit: "ms", samples: [stallMs], target: atMost(100) };
      }
      await stage.clear();
    }
  },
};
