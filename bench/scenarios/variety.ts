import { cycles, warmed } from "../contenders.ts";
import type { Cycles } from "../load/cycle.ts";
import { interleave } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { titles } from "../stage.ts";

type Load = Omit<Cycles, "url">;

/** These change what HTTP costs too, so the empty app under the same load is their yardstick. */
const ofTraffic: Record<string, Load> = {
  "4 kB bodies": { bytes: 4000 },
  "1,000 connections": { connections: 1000 },
};

const ofJobs: Record<string, Load> = {
  "binary bodies": { binary: true },
  "10,000 priorities": { priorities: 10_000 },
  "10,000 queues": { queues: 10_000 },
};

export const variety: Scenario = {
  title: "Single-job cycles under other loads",
  onRequest: true,
  async *run(stage, settings) {
    const empty = await warmed(await stage.peer("empty"));
    for (const kind of settings.backends) {
      const gateway = await warmed(await stage.gateway(kind));
      for (const [name, load] of Object.entries({ ...ofJobs, ...ofTraffic })) {
        const [other, yardstick] =
          name in ofTraffic ? ["empty Fastify app", cycles(empty, load)] : ["the usual shape", cycles(gateway)];
        // Each connection has a job in flight at the end of a round, and those don't count.
        const seconds = settings.seconds * (load.connections === 1000 ? 2 : 0.5);
        const rates = await interleave(
          { rounds: settings.rounds, seconds },
          { ours: cycles(gateway, load), yardstick },
        );
        const against = { name: other, samples: rates.yardstick };
        yield { name: `${titles[kind]}, ${name}`, unit: "jobs/s", samples: rates.ours, against };
      }
    }
  },
};
