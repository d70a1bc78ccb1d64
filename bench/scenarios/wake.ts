import assert from "node:assert/strict";
import { lmstfy, warmed } from "../contenders.ts";
import { Http } from "../load/http.ts";
import { body, freshName } from "../load/jobs.ts";
import { Queue } from "../load/queue.ts";
import { sampleFor } from "../load/timing.ts";
import { timeWake } from "../load/waking.ts";
import { atMost, under } from "../report/row.ts";
import { type Contender, interleave } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { type Gateway, titles } from "../stage.ts";
import { percentile } from "../statistics.ts";

async function gatewayWakes(gateway: Gateway): Promise<Contender<number[]>> {
  const queue = new Queue((await warmed(gateway)).http);
  return (seconds) =>
    sampleFor(seconds, async () => {
      const { job, wakeMs } = await timeWake(
        () => queue.reserve(),
        () => queue.put(),
      );
      await queue.acknowledge(job);
      return wakeMs;
    });
}

function lmstfyWakes(http: Http): Contender<number[]> {
  const path = `/api/bench/${freshName()}`;
  return (seconds) =>
    sampleFor(seconds, async () => {
      const { job, wakeMs } = await timeWake(
        () => http.json<{ job_id: string; data: string }>(200, "GET", `${path}?timeout=10`),
        () => http.json(201, "PUT", path, body),
      );
      assert.equal(atob(job.data), body);
      await http.text(204, "DELETE", `${path}/job/${job.job_id}`);
      return wakeMs;
    });
}

export const wake: Scenario = {
  title: "From a put to a waiting worker's answer, one job at a time",
  async *run(stage, settings) {
    const times = await interleave(settings, {
      ...(await stage.onEach(settings.backends, gatewayWakes)),
      lmstfy: lmstfy && lmstfyWakes(stage.own(new Http(lmstfy.url, { "x-token": lmstfy.token }))),
    });
    for (const kind of settings.backends) {
      for (const [label, percent] of [
        ["median", 50],
        ["99th percentile", 99],
      ] as const) {
        const of = (rounds: number[][]) => rounds.map((round) => percentile(round, percent));
        const ours = { name: `${titles[kind]}, ${label}`, unit: "ms", samples: of(times[kind]) };
        if (percent === 50) yield { ...ours, target: under(5) };
        yield { ...ours, against: { name: "lmstfy", samples: of(times.lmstfy) }, target: atMost(1) };
      }
    }
  },
};
