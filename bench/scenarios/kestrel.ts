import { spawnKestrel } from "../../test/support/kestrel.ts";
import { cycles } from "../contenders.ts";
import { bareKestrelRate } from "../load/memcache.ts";
import { interleave } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";

const real = process.env.JOBGATE_TEST_KESTREL;

export const kestrel: Scenario = {
  title: "Single-job cycles on Kestrel, 64 connections",
  async *run(stage, settings) {
    const url = real ?? stage.own(await spawnKestrel()).url;
    const rates = await interleave(settings, {
      gateway: cycles(await stage.gatewayOn(url)),
      bare: (seconds) => bareKestrelRate(url, seconds),
    });
    yield {
      name: real ? "the server at JOBGATE_TEST_KESTREL" : "the project's test server, not a real Kestrel",
      unit: "jobs/s",
      samples: rates.gateway,
      against: { name: "the bare protocol", samples: rates.bare },
    };
  },
};
