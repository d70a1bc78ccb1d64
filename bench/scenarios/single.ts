import { bullmqCycles, cycles, lmstfyCycles } from "../contenders.ts";
import { diskSyncMs } from "../report/machine.ts";
import { show } from "../report/numbers.ts";
import { atLeast } from "../report/row.ts";
import { interleave, withLongWarmUp } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { titles } from "../stage.ts";

export const single: Scenario = {
  title: "Put, reserve and acknowledge, one 256-byte job a request, 64 connections",
  async *run(stage, settings) {
    const rates = await interleave(withLongWarmUp(settings, 4), {
      ...(await stage.onEach(settings.backends, cycles)),
      bullmq: await bullmqCycles(stage),
      lmstfy: lmstfyCycles(),
      empty: cycles(await stage.peer("empty")),
    });
    const names = { ...titles, embedded: `embedded (${show(await diskSyncMs())} ms a sync)` };
    for (const kind of settings.backends) {
      const ours = { name: names[kind], unit: "jobs/s", samples: rates[kind] };
      const bullmq = { name: "Fastify with BullMQ", samples: rates.bullmq };
      yield { ...ours, against: bullmq, target: atLeast(kind === "redis" ? 2 : 1.5) };
      if (kind === "redis") yield { ...ours, against: { name: "lmstfy", samples: rates.lmstfy } };
      yield { ...ours, against: { name: "empty Fastify app", samples: rates.empty } };
    }
  },
};
