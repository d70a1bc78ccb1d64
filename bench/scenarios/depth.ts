import assert from "node:assert/strict";
import { warmed } from "../contenders.ts";
import { Queue } from "../load/queue.ts";
import { sampleFor, timeMs } from "../load/timing.ts";
import { show } from "../report/numbers.ts";
import { under } from "../report/row.ts";
import { interleave } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { type Kind, type Stage, titles } from "../stage.ts";
import { median } from "../statistics.ts";

const shortLength = 1000;

const requests: Record<string, (queue: Queue, length: number) => Promise<void>> = {
  "a cycle": (queue) => queue.cycle(),
  "the counts": async (queue, length) => assert.equal((await queue.counts()).ready, length),
  async "a page of jobs"(queue) {
    const { jobs } = await queue.http.json<{ jobs: unknown[] }>(200, "GET", `${queue.path}/jobs`);
    assert.ok(jobs.length > 0, "The page is empty");
  },
};

/** In a store of its own, so that the short queue doesn't share the long one's weight. */
async function filled(stage: Stage, kind: Kind, length: number) {
  const queue = new Queue((await warmed(await stage.gateway(kind))).http);
  await queue.fill(length);
  return (request: (typeof requests)[string]) => async (seconds: number) =>
    median(await sampleFor(seconds, () => timeMs(() => request(queue, length))));
}

export const depth: Scenario = {
  title: "One request at a time, on a long queue and a short one",
  async *run(stage, { rounds, seconds, jobs, backends }) {
    for (const kind of backends) {
      const [onLong, onShort] = [await filled(stage, kind, jobs), await filled(stage, kind, shortLength)];
      for (const [name, request] of Object.entries(requests)) {
        const times = await interleave(
          { rounds, seconds: seconds / 4 },
          { long: onLong(request), short: onShort(request) },
        );
        yield {
          name: `${titles[kind]}, ${name} among ${show(jobs)}`,
          unit: "ms",
          samples: times.long,
          against: { name: `among ${show(shortLength)}`, samples: times.short },
          target: under(1.5),
        };
      }
      await stage.clear();
    }
  },
};
