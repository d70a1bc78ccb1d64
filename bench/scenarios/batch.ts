import { bullmqCycles, cycles, lmstfyCycles } from "../contenders.ts";
import { atLeast } from "../report/row.ts";
import { interleave, withLongWarmUp } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { titles } from "../stage.ts";

// Jobs in flight at the end of a round don't count, and with 64 connections they would be a large part of it.
const batches = { batch: 100, connections: 16 };
const lmstfyLargestBatch = 64;

export const batch: Scenario = {
  title: "Put, reserve and acknowledge, 100 jobs a request, 16 connections",
  async *run(stage, settings) {
    const rates = await interleave(withLongWarmUp(settings, 3), {
      ...(await stage.onEach(settings.backends, (gateway) => cycles(gateway, batches))),
      bullmq: await bullmqCycles(stage),
      lmstfy: lmstfyCycles(),
      lmstfyBulk: lmstfyCycles({ ...batches, batch: lmstfyLargestBatch }),
    });
    for (const kind of settings.backends) {
      const ours = { name: titles[kind], unit: "jobs/s", samples: rates[kind] };
      const bullmq = { name: "Fastify with BullMQ, single jobs", samples: rates.bullmq };
      yield { ...ours, against: bullmq, target: atLeast(kind === "beanstalk" ? 5 : 10) };
      if (kind === "beanstalk") continue;
      yield { ...ours, against: { name: "lmstfy, single jobs", samples: rates.lmstfy }, target: atLeast(15) };
      const bulk = { name: `lmstfy, ${lmstfyLargestBatch} a request, no acks`, samples: rates.lmstfyBulk };
      yield { ...ours, against: bulk, target: atLeast(3) };
    }
  },
};
