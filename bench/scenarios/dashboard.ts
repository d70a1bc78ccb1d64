import { launchChromium } from "../../test/support/chromium.ts";
import { Queue, seedQueues } from "../load/queue.ts";
import { timeMs } from "../load/timing.ts";
import { show } from "../report/numbers.ts";
import { under } from "../report/row.ts";
import { interleave } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";

export const dashboard: Scenario = {
  title: "From opening the dashboard in Chromium to its content, on the embedded store",
  async *run(stage, { rounds, jobs }) {
    const queues = jobs / 200;
    const { url, http } = await stage.gateway("embedded");
    await new Queue(http, "long").fill(jobs);
    await seedQueues(http, queues - 1);
    const page = await stage.own(await launchChromium()).newPage();

    const opening =
      (fragment: string, selector: string, text = "") =>
      async () => {
        await page.goto("about:blank");
        return timeMs(async () => {
          await page.goto(`${url}/${fragment}`, { waitUntil: "commit" });
          // Checked at every frame: a locator waits ever longer between its looks.
          await page.waitForFunction(
            (sought) => document.querySelector(sought.selector)?.textContent.includes(sought.text),
            { selector, text },
          );
        });
      };
    const times = await interleave(
      { rounds, seconds: 0 },
      {
        first: opening("", "tbody tr"),
        all: opening("", "[aria-label=Queues]", `${show(queues)} queues`),
        jobs: opening("#/queues/long", "table.jobs tbody tr"),
      },
    );
    const row = (name: string, samples: number[]) => ({ name, unit: "ms", samples, target: under(1000) });
    yield row(`the first of ${show(queues)} queues`, times.first);
    yield row("all of them", times.all);
    yield row(`a page of ${show(jobs)} jobs`, times.jobs);
  },
};
