import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../test/support/servers.ts";
import { restarts } from "../contenders.ts";
import { longestStallMs } from "../load/bystander.ts";
import { body } from "../load/jobs.ts";
import { Queue } from "../load/queue.ts";
import { sampleFor, timeMs } from "../load/timing.ts";
import { inWaves } from "../load/waves.ts";
import { show } from "../report/numbers.ts";
import { atMost, under } from "../report/row.ts";
import { interleave, withLongRounds } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { storesOf, titles } from "../stage.ts";
import { corePercent } from "../usage.ts";

const save = (queue: Queue, name: string, cron: string) =>
  queue.http.text(201, "PUT", `${queue.path}/schedules/${name}`, { cron, job: { body } });

/** An expression that fires once a year, at this time. */
function yearlyAt(time: number): string {
  const at = new Date(time);
  return [at.getUTCSeconds(), at.getUTCMinutes(), at.getUTCHours(), at.getUTCDate(), at.getUTCMonth() + 1, "*"].join(
    " ",
  );
}

async function latenessMs(queue: Queue, seconds: number): Promise<number[]> {
  await save(queue, "often", "* * * * * *");
  const samples = await sampleFor(seconds, async () => {
    const job = await queue.reserve();
    return Date.now() - Date.parse(job.meta!["scheduled-at"]!);
  });
  await queue.http.text(204, "DELETE", `${queue.path}/schedules/often`);
  return samples;
}

export const schedules: Scenario = {
  title: "Schedules",
  async *run(stage, settings) {
    const count = settings.jobs / 10;
    for (const kind of storesOf(settings.backends)) {
      const [many, none] = [await stage.gateway(kind), await stage.gateway(kind)];
      const late = await latenessMs(new Queue(many.http), 4);
      yield { name: `${titles[kind]}, from a tick to its worker`, unit: "ms", samples: late, target: under(100) };

      // The moment has to be chosen first, so a trial tells how long the saving will take.
      const trial = new Queue(many.http);
      const trialMs = await timeMs(() =>
        inWaves(count / 20, (n) => save(trial, `s${n}`, yearlyAt(Date.now() - 60_000))),
      );
      const moment = Math.ceil((Date.now() + 20 * trialMs + 3000) / 1000) * 1000;
      const queue = new Queue(many.http);
      await inWaves(count, (n) => save(queue, `s${n}`, yearlyAt(moment)));
      if (Date.now() > moment) throw new Error("Saving the schedules took much longer than its trial");
      await sleep(moment - Date.now() - 200);
      const stallMs = await longestStallMs(many.http, () =>
        until(() => sleep(100).then(async () => (await queue.counts()).ready === count), "all the ticks", 300_000),
      );
      const name = `${titles[kind]}, ${show(count)} schedules`;
      yield { name: `${name} due at once`, unit: "s", samples: [(Date.now() - moment) / 1000], target: under(30) };
      yield { name: "another queue's slowest request", unit: "ms", samples: [stallMs], target: atMost(100) };

      const starts = await interleave(settings, { many: restarts(many), none: restarts(none) });
      const against = { name: "none", samples: starts.none };
      yield { name: `${name}: the start`, unit: "ms", samples: starts.many, against, target: under(1.2) };
      const { idle } = await interleave(withLongRounds(settings), { idle: (seconds) => corePercent(many, seconds) });
      yield { name: `${name}: idle`, unit: "% of a core", samples: idle, target: under(1) };
      await stage.clear();
    }
  },
};
