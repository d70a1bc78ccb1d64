import { randomUUID } from "node:crypto";
import { cycles } from "../contenders.ts";
import { Http } from "../load/http.ts";
import { atLeast } from "../report/row.ts";
import { type Contender, interleave, withLongWarmUp } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import type { Stage } from "../stage.ts";

const token = randomUUID();
const scope = { allow: ["put", "work"], queues: ["q*"] };
const guarded = { tokens: [{ name: "bench", token, ...scope }] };

async function mintedCycles(stage: Stage): Promise<Contender> {
  const gateway = await stage.gateway("redis", guarded);
  const maker = stage.own(new Http(gateway.url, { authorization: `Bearer ${token}` }));
  const minted = await maker.json<{ token: string }>(201, "POST", "/v1/tokens", {
    ...scope,
    allKeys: true,
    expiresIn: 86_400,
  });
  return cycles(gateway, { token: minted.token });
}

export const overheads: Scenario = {
  title: "What tokens and metrics cost, in single-job cycles on Redis",
  async *run(stage, settings) {
    // Two processes with the same settings stay up to 5% apart, which is as much as is being looked for.
    // So each round has fresh ones, and they take several short turns.
    const sets: Record<"defaults" | "configured" | "unmetered" | "minted", number[]>[] = [];
    while (sets.length < settings.rounds) {
      const contenders = {
        defaults: cycles(await stage.gateway("redis")),
        configured: cycles(await stage.gateway("redis", guarded), { token }),
        unmetered: cycles(await stage.gateway("redis", { metrics: false })),
        minted: await mintedCycles(stage),
      };
      sets.push(
        await interleave({ ...withLongWarmUp(settings, 4), rounds: 4, seconds: settings.seconds / 2 }, contenders),
      );
      await stage.clear();
    }
    const figure = (name: string, of: keyof (typeof sets)[number]) => ({
      name,
      samples: sets.flatMap((set) => set[of]),
    });
    const open = { unit: "jobs/s", against: figure("no tokens", "defaults"), target: atLeast(0.95) };
    yield { ...open, ...figure("a configured token", "configured") };
    yield { ...open, ...figure("a minted token", "minted") };
    const against = figure("metrics: false", "unmetered");
    yield { ...figure("metrics", "defaults"), unit: "jobs/s", against, target: atLeast(0.97) };
  },
};
