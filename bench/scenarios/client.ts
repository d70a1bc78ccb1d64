import assert from "node:assert/strict";
import { Queue, Worker } from "bullmq";
import { Client } from "jobgate/client";
import { until } from "../../test/support/servers.ts";
import { cycles } from "../contenders.ts";
import { body, freshName } from "../load/jobs.ts";
import { atLeast } from "../report/row.ts";
import { interleave, withLongWarmUp } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import type { Gateway, Server } from "../stage.ts";

const concurrency = 256;

interface Library {
  put(): Promise<unknown>;
  /** Starts a worker, and gives the function that stops it. */
  work(handle: (body: string) => void): () => Promise<void>;
  /** How many jobs the backend holds that are not acknowledged. */
  unfinished(): Promise<number>;
}

/** Callers put for this long, and the clock runs on until all that they put is acknowledged. */
async function drainedRate(library: Library, seconds: number): Promise<number> {
  let [puts, handled, wrong] = [0, 0, 0];
  const start = performance.now();
  const stop = library.work((received) => (received === body ? handled++ : wrong++));
  async function produce() {
    for (; performance.now() - start < seconds * 1000; puts++) await library.put();
  }
  try {
    await Promise.all(Array.from({ length: concurrency }, produce));
    await until(() => handled + wrong >= puts, "the worker to finish", 60_000 * seconds);
    await until(async () => (await library.unfinished()) === 0, "the last acknowledgement");
    assert.deepEqual({ handled, wrong }, { handled: puts, wrong: 0 });
    return (1000 * puts) / (performance.now() - start);
  } finally {
    await stop();
  }
}

function jobgateRate({ url }: Gateway, seconds: number): Promise<number> {
  const [client, name] = [new Client({ url }), freshName()];
  const library: Library = {
    put: () => client.put(name, body),
    work(handle) {
      const worker = client.work(name, async (job) => void handle(job.body), { concurrency });
      return () => worker.stop();
    },
    async unfinished() {
      const { ready, delayed, reserved } = await client.counts(name);
      return ready + delayed + reserved;
    },
  };
  return drainedRate(library, seconds).finally(() => client.close());
}

function bullmqRate({ port }: Server, seconds: number): Promise<number> {
  const [connection, name] = [{ host: "127.0.0.1", port }, freshName()];
  const queue = new Queue(name, { connection, defaultJobOptions: { removeOnComplete: true } });
  const library: Library = {
    put: () => queue.add("job", body),
    work(handle) {
      const worker = new Worker(name, async (job) => void handle(job.data), { connection, concurrency });
      return () => worker.close();
    },
    unfinished: () => queue.getJobCountByTypes("waiting", "active", "delayed", "failed"),
  };
  return drainedRate(library, seconds).finally(() => queue.close());
}

export const client: Scenario = {
  title: `The client on Redis, with ${concurrency} callers and ${concurrency} handlers in one process`,
  async *run(stage, settings) {
    const redis = await stage.server("redis");
    const gateway = await stage.gatewayOn(redis.url);
    // With some 500 requests a second, V8 takes this long to compile the code that runs once for each.
    const rates = await interleave(withLongWarmUp(settings, 6), {
      client: (seconds) => jobgateRate(gateway, seconds),
      bullmq: (seconds) => bullmqRate(redis, seconds),
      single: cycles(gateway),
    });
    const ours = { name: "put and work", unit: "jobs/s", samples: rates.client };
    yield { ...ours, against: { name: "jobgate, one job a request", samples: rates.single }, target: atLeast(5) };
    yield { ...ours, against: { name: "BullMQ's Queue.add and Worker", samples: rates.bullmq }, target: atLeast(2) };
  },
};
