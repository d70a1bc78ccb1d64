import { cycles, restarts } from "../contenders.ts";
import { Queue } from "../load/queue.ts";
import { repeatFor } from "../load/timing.ts";
import { inWaves } from "../load/waves.ts";
import { show } from "../report/numbers.ts";
import { atLeast, atMost, type Row, under } from "../report/row.ts";
import { interleave } from "../rounds.ts";
import type { Scenario, Settings } from "../scenario.ts";
import { type Gateway, type Kind, type Stage, storesOf, titles } from "../stage.ts";

const workers = 50;
const rateSeconds = 4;

/** The times of the deliveries from a backlog, by the store's clock, each shifted by the same `ttr`. */
async function deliveryTimes(gateways: Gateway[], max: number): Promise<number[]> {
  const queue = new Queue(gateways[0]!.http);
  await queue.setPolicy({ rate: { max } });
  const queues = gateways.map(({ http }) => new Queue(http, queue.name));
  // A policy may take a second to reach the other gateway.
  await queues.at(-1)!.reserveMany("?wait=1");
  await queue.fill(max * (rateSeconds + 2));
  const times: number[] = [];
  await repeatFor(rateSeconds, workers, async (worker) => {
    const own = queues[worker % queues.length]!;
    for (const job of await own.reserveMany("?wait=1&ttr=60")) {
      times.push(Date.parse(job.reservedUntil));
      await own.acknowledge(job);
    }
  });
  return times.sort((a, b) => a - b);
}

function mostInASecond(times: number[]): number {
  let [first, most] = [0, 0];
  for (const [last, time] of times.entries()) {
    while (times[first]! <= time - 1000) first++;
    most = Math.max(most, last - first + 1);
  }
  return most;
}

async function* rateRows(stage: Stage): AsyncIterable<Row> {
  const { url } = await stage.server("redis");
  const gateways = [await stage.gatewayOn(url), await stage.gatewayOn(url)];
  for (const max of [1, 10, 1000]) {
    const times = await deliveryTimes(gateways, max);
    const name = `${workers} workers, two gateways, a rate of ${show(max)}`;
    const achieved = (1000 * (times.length - 1)) / (times.at(-1)! - times[0]!);
    const burst = Math.max(1, Math.floor(max / 50));
    yield { name, unit: "jobs/s", samples: [achieved], target: atLeast(0.9 * max) };
    yield {
      name: "its busiest second",
      unit: "jobs",
      samples: [mostInASecond(times)],
      target: atMost(max + burst - 1),
    };
  }
}

async function* policyRows(stage: Stage, kind: Kind, settings: Settings): AsyncIterable<Row> {
  const count = settings.jobs / 100;
  const [many, none] = [await stage.gateway(kind), await stage.gateway(kind)];
  await inWaves(count, (index) => new Queue(many.http, `queue-${index}`).setPolicy({ maxAttempts: 5 }));
  const starts = await interleave(settings, { many: restarts(many), none: restarts(none) });
  const rates = await interleave(settings, { many: cycles(many), none: cycles(none) });
  const name = `${titles[kind]}, ${show(count)} policies`;
  const against = (samples: number[]) => ({ name: "none", samples });
  yield {
    name: `${name}: the start`,
    unit: "ms",
    samples: starts.many,
    against: against(starts.none),
    target: under(1.2),
  };
  yield {
    name: `${name}: cycles`,
    unit: "jobs/s",
    samples: rates.many,
    against: against(rates.none),
    target: atLeast(0.9),
  };
}

export const limits: Scenario = {
  title: "Rates and stored policies",
  async *run(stage, settings) {
    if (settings.backends.includes("redis")) yield* rateRows(stage);
    for (const kind of storesOf(settings.backends)) {
      await stage.clear();
      yield* policyRows(stage, kind, settings);
    }
  },
};
