import { cycles } from "../contenders.ts";
import { atLeast } from "../report/row.ts";
import { interleave } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { titles } from "../stage.ts";

const sizes = { "64 kB": 64_000, "1 MB": 1_000_000 };

export const bodies: Scenario = {
  title: "Put, reserve as raw bytes and acknowledge large jobs, 16 connections",
  async *run(stage, settings) {
    for (const [size, bytes] of Object.entries(sizes)) {
      const load = { bytes, raw: true, connections: 16 };
      const rates = await interleave(
        { ...settings, warmUpSeconds: 1 },
        {
          ...(await stage.onEach(settings.backends, (gateway) => cycles(gateway, load))),
          empty: cycles(await stage.peer("empty"), load),
        },
      );
      const against = { name: "empty Fastify app", samples: rates.empty };
      for (const kind of settings.backends) {
        yield { name: `${titles[kind]}, ${size}`, unit: "jobs/s", samples: rates[kind], against, target: atLeast(0.6) };
      }
      await stage.clear();
    }
  },
};
