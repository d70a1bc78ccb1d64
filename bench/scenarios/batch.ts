import { bullmqCycles, cycles, lmstfyCycles } from "../contenders.ts";
import { atLeast } from "../report/row.ts";
import { interleave } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { kinds, titles } from "../stage.ts";

// Jobs in flight at the end of a round don't count, and with 64 connections they would be a large part of it.
const batches = { batch: 100, connections: 16 };
const lmstfyLargestBatch = 64;

export const batch: Scenario = {
  title: "Put, reserve and acknowledge, 100 jobs a request, 16 connections",
  async *run(stage, settings) {
    const rates = await interleave(settings, {
      redis: cycles(await stage.gateway("redis"), batches),
      bullmq: await bullmqCycles(stage),
      beanstalk: cycles(await stage.gateway("beanstalk"), batches),
      lmstfy: lmstfyCycles(),
      embedded: cycles(await stage.gateway("embedded"), batches),
      lmstfyBulk: lmstfyCycles({ ...batches, batch: lmstfyLargestBatch }),
    });
    for (const kind of kinds) {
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
