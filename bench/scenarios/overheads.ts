import { randomUUID } from "node:crypto";
import { cycles } from "../contenders.ts";
import { Http } from "../load/http.ts";
import { atLeast } from "../report/row.ts";
import { interleave } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";

export const overheads: Scenario = {
  title: "What tokens and metrics cost, in single-job cycles on Redis",
  async *run(stage, { rounds, seconds }) {
    const token = randomUUID();
    const scope = { allow: ["put", "work"], queues: ["q*"] };
    const guarded = await stage.gateway("redis", { tokens: [{ name: "bench", token, ...scope }] });
    const maker = stage.own(new Http(guarded.url, { authorization: `Bearer ${token}` }));
    const minted = await maker.json<{ token: string }>(201, "POST", "/v1/tokens", {
      ...scope,
      allKeys: true,
      expiresIn: 86_400,
    });

    // The differences are smaller than the noise, which many short rounds average out best.
    const rates = await interleave(
      { rounds: rounds * 3, seconds: seconds / 2, warmUpSeconds: seconds * 4 },
      {
        defaults: cycles(await stage.gateway("redis")),
        configured: cycles(guarded, { token }),
        unmetered: cycles(await stage.gateway("redis", { metrics: false })),
        minted: cycles(guarded, { token: minted.token }),
      },
    );
    const open = { unit: "jobs/s", against: { name: "no tokens", samples: rates.defaults }, target: atLeast(0.95) };
    yield { ...open, name: "a configured token", samples: rates.configured };
    yield { ...open, name: "a minted token", samples: rates.minted };
    const against = { name: "metrics: false", samples: rates.unmetered };
    yield { name: "metrics", unit: "jobs/s", samples: rates.defaults, against, target: atLeast(0.97) };
  },
};
