import { Queue as BullQueue } from "bullmq";
import { body, bodyBytes } from "../load/jobs.ts";
import { Queue } from "../load/queue.ts";
import { timeMs } from "../load/timing.ts";
import { show } from "../report/numbers.ts";
import { atMost, under } from "../report/row.ts";
import type { Scenario } from "../scenario.ts";
import type { Server, Stage } from "../stage.ts";
import { memoryOf, redisDataBytes } from "../usage.ts";

async function overheadBytes(redis: Server, jobs: number, fill: () => Promise<void>): Promise<number> {
  const before = await redisDataBytes(redis);
  await fill();
  return ((await redisDataBytes(redis)) - before) / jobs - bodyBytes;
}

async function jobgateOverheadBytes(stage: Stage, jobs: number): Promise<number> {
  const redis = await stage.server("redis");
  const queue = new Queue((await stage.gatewayOn(redis.url)).http);
  await queue.cycle();
  return overheadBytes(redis, jobs, () => queue.fill(jobs));
}

async function bullmqOverheadBytes(stage: Stage, thousands: number): Promise<number> {
  const redis = await stage.server("redis");
  const queue = stage.own(new BullQueue("q", { connection: { host: "127.0.0.1", port: redis.port } }));
  const addThousand = () => queue.addBulk(Array.from({ length: 1000 }, () => ({ name: "job", data: body })));
  // Its stream of events stops growing at 10,000 entries, so that is no cost per job.
  for (let added = 0; added < 10; added++) await addThousand();
  return overheadBytes(redis, thousands * 1000, async () => {
    for (let added = 0; added < thousands; added++) await addThousand();
  });
}

export const memory: Scenario = {
  title: "What waiting 256-byte jobs cost",
  async *run(stage, { rounds, jobs }) {
    // A tenth as many, because BullMQ would take a minute over them all.
    const thousands = jobs / 10_000;
    yield {
      name: `Redis, beyond the body, at ${show(jobs)} jobs`,
      unit: "bytes a job",
      samples: [await jobgateOverheadBytes(stage, jobs)],
      against: {
        name: `BullMQ, over ${show(thousands * 1000)}`,
        samples: [await bullmqOverheadBytes(stage, thousands)],
      },
      target: atMost(0.5),
    };
    await stage.clear();

    const gateway = await stage.gateway("embedded");
    const queue = new Queue(gateway.http);
    const heapMBAfter = async (puts: number) => {
      await queue.fill(puts);
      const { heapUsed, arrayBuffers } = await memoryOf(gateway);
      return [(heapUsed + arrayBuffers) / 1e6];
    };
    const few = jobs / 100;
    const against = { name: `at ${show(few)} jobs`, samples: await heapMBAfter(few) };
    const samples = await heapMBAfter(jobs - few);
    yield {
      name: `embedded, heap and buffers at ${show(jobs)} jobs`,
      unit: "MB",
      samples,
      against,
      target: under(1.1),
    };

    const restartsMs: number[] = [];
    for (let round = 0; round < rounds; round++) {
      await gateway.stop("SIGKILL");
      restartsMs.push(await timeMs(() => gateway.start().then(() => queue.reserve())));
    }
    yield {
      name: "embedded, from a start after SIGKILL to the first job",
      unit: "ms",
      samples: restartsMs,
      target: under(1000),
    };
  },
};
