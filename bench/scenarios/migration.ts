import assert from "node:assert/strict";
import { longestStallMs } from "../load/bystander.ts";
import { Queue } from "../load/queue.ts";
import { timeMs } from "../load/timing.ts";
import { show } from "../report/numbers.ts";
import type { Scenario } from "../scenario.ts";
import { titles } from "../stage.ts";

export const migration: Scenario = {
  title: "Migrating a queue to Redis while another is in use",
  async *run(stage, settings) {
    for (const kind of settings.backends.filter((one) => one !== "redis")) {
      const jobs = kind === "beanstalk" ? settings.jobs / 10 : settings.jobs;
      const delayed = jobs / 100;
      const old = await stage.backendUrl(kind);
      const before = await stage.gatewayOn(old);
      await new Queue(before.http, "moving").fill(jobs, (index) => (index < delayed ? { delay: 3600 } : {}));
      await before.stop("SIGTERM");

      const main = await stage.backendUrl("redis");
      const queue = new Queue((await stage.gatewayOn(main, { backends: { main, old } })).http, "moving");
      let tookMs = 0;
      const stallMs = await longestStallMs(queue.http, async () => {
        tookMs = await timeMs(() => queue.http.json(200, "POST", `${queue.path}/migrate`));
      });
      const counts = await queue.counts();
      assert.deepEqual([counts.ready, counts.delayed], [jobs - delayed, delayed]);
      yield { name: `${show(jobs)} jobs from ${titles[kind]}`, unit: "jobs/s", samples: [(1000 * jobs) / tookMs] };
      yield { name: "another queue's slowest request", unit: "ms", samples: [stallMs] };
      await stage.clear();
    }
  },
};
