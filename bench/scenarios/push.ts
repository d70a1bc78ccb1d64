import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../test/support/servers.ts";
import { cycles } from "../contenders.ts";
import { Http } from "../load/http.ts";
import { Queue } from "../load/queue.ts";
import { timeMs } from "../load/timing.ts";
import { inWaves } from "../load/waves.ts";
import { show } from "../report/numbers.ts";
import { atLeast, atMost, under } from "../report/row.ts";
import { type Contender, interleave, withLongWarmUp } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { type Gateway, storesOf, titles } from "../stage.ts";
import { corePercent } from "../usage.ts";

/** As many as a cycle has connections. */
const concurrency = 64;
const secret = `whsec_${btoa("a secret for the benchmark alone")}`;

/** Times a backlog from its first put to its last acknowledgement. */
function pushes({ http }: Gateway, url: string, receiver: Http): Contender {
  const received = () => receiver.json<number>(200, "GET", "/");
  return async (seconds) => {
    const [queue, jobs, before] = [new Queue(http), 10_000 * seconds, await received()];
    await queue.setPolicy({ push: { url, secret, concurrency } });
    const isEmpty = async () => {
      const { ready, delayed, reserved } = await queue.counts();
      return ready + delayed + reserved === 0;
    };
    const tookMs = await timeMs(() => queue.fill(jobs).then(() => until(isEmpty, "the pushes", 60_000 * seconds)));
    assert.equal((await received()) - before, jobs);
    return (1000 * jobs) / tookMs;
  };
}

export const push: Scenario = {
  title: "Push, signed, to a receiver that answers at once",
  async *run(stage, settings) {
    const { url } = await stage.peer("receiver");
    const receiver = stage.own(new Http(url));
    for (const kind of storesOf(settings.backends)) {
      const gateway = await stage.gateway(kind);
      const rates = await interleave(withLongWarmUp(settings, 2), {
        pushed: pushes(gateway, url, receiver),
        polled: cycles(gateway),
      });
      const against = { name: "single-job cycles", samples: rates.polled };
      yield { name: `${titles[kind]}, one queue`, unit: "jobs/s", samples: rates.pushed, against, target: atLeast(1) };
    }
    if (!settings.backends.includes("redis")) return;

    const count = settings.jobs / 100;
    const redis = await stage.proxy(await stage.server("redis"));
    const gateway = await stage.gatewayOn(redis.url);
    async function connectionsWith(queues: number) {
      await inWaves(queues, (n) => new Queue(gateway.http, `idle-${n}`).setPolicy({ push: { url } }));
      await sleep(1000);
      return [redis.connections];
    }
    const against = { name: "one queue", samples: await connectionsWith(1) };
    const name = `Redis, ${show(count)} idle queues`;
    yield { name, unit: "connections", samples: await connectionsWith(count), against, target: atMost(1) };
    const { idle } = await interleave(settings, { idle: (seconds) => corePercent(gateway, seconds) });
    yield { name, unit: "% of a core", samples: idle, target: under(1) };
  },
};
