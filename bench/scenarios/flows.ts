import assert from "node:assert/strict";
import { type FlowJob, FlowProducer, Worker } from "bullmq";
import { Client } from "jobgate/client";
import { until } from "../../test/support/servers.ts";
import { body, freshName } from "../load/jobs.ts";
import { Queue } from "../load/queue.ts";
import { repeatFor } from "../load/timing.ts";
import { timeWake } from "../load/waking.ts";
import { atLeast, under } from "../report/row.ts";
import { type Contender, interleave, withLongWarmUp } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { type Gateway, type Server, storesOf, titles } from "../stage.ts";

const fanOut = 999;
const steps = 5;
const concurrency = 256;

/** From the sending of the last acknowledgement to the answer of the worker that waits for the last job. */
function fanIn({ http }: Gateway): Contender {
  return async () => {
    const [last, ...queues] = Array.from({ length: 4 }, () => new Queue(http)) as [Queue, ...Queue[]];
    const first = Array.from({ length: fanOut }, (_, n) => ({
      name: `n${n}`,
      queue: queues[n % queues.length]!.name,
      body,
    }));
    const jobs = [...first, { queue: last.name, body, after: first.map(({ name }) => name) }];
    await http.text(201, "POST", "/v1/flows", { jobs });
    const [straggler, ...rest] = (await Promise.all(queues.map((queue) => queue.reserveMany("?max=1000")))).flat();
    assert.equal(rest.length + 1, fanOut);
    await last.settleAll(rest);
    const { job, wakeMs } = await timeWake(
      () => last.reserve(),
      () => last.acknowledge(straggler!),
    );
    await last.acknowledge(job);
    return wakeMs;
  };
}

/** Steps a second. Callers start chains for this long, and the clock runs on until the last step has been handled. */
async function stepRate(seconds: number, start: () => Promise<unknown>, handled: () => number): Promise<number> {
  let chains = 0;
  const startedAt = performance.now();
  await repeatFor(seconds, concurrency, () => start().then(() => chains++));
  await until(() => handled() >= chains * steps, "the last step", 120_000);
  assert.equal(handled(), chains * steps);
  return (1000 * handled()) / (performance.now() - startedAt);
}

const places = [...Array(steps).keys()];

/** Each starts a chain, whose step `n` is in the queue `queueOf(n)`. */
const chainsBy = {
  plain: (client, queueOf) => Promise.all(places.map((n) => client.put(queueOf(n), body))),
  followUps: (client, queueOf) => client.put(queueOf(0), body, { meta: { next: "1" } }),
  flows: (client, queueOf) =>
    client.putFlow(
      places.map((n) => ({ queue: queueOf(n), body, name: `n${n}`, after: n > 0 ? [`n${n - 1}`] : undefined })),
    ),
} satisfies Record<string, (client: Client, queueOf: (step: number) => string) => Promise<unknown>>;

function jobgateSteps({ url }: Gateway, kind: keyof typeof chainsBy, queueCount: number): Contender {
  return async (seconds) => {
    const [client, queues] = [new Client({ url }), Array.from({ length: queueCount }, () => freshName())];
    const queueOf = (step: number): string => queues[step % queueCount]!;
    let handled = 0;
    const worker = client.work(
      queues,
      async (job, { put }) => {
        handled++;
        const next = Number(job.meta?.next ?? steps);
        if (next < steps) put(queueOf(next), body, { meta: { next: String(next + 1) } });
      },
      { concurrency },
    );
    try {
      return await stepRate(
        seconds,
        () => chainsBy[kind](client, queueOf),
        () => handled,
      );
    } finally {
      await worker.stop();
      await client.close();
    }
  };
}

function bullmqSteps({ port }: Server, queueCount: number): Contender {
  return async (seconds) => {
    const [connection, queues] = [{ host: "127.0.0.1", port }, Array.from({ length: queueCount }, () => freshName())];
    const chain = (length: number): FlowJob => ({
      name: "step",
      queueName: queues[length % queueCount]!,
      data: body,
      opts: { removeOnComplete: true },
      children: length > 1 ? [chain(length - 1)] : undefined,
    });
    let handled = 0;
    const producer = new FlowProducer({ connection });
    const options = { connection, concurrency: concurrency / queueCount };
    const workers = queues.map((queue) => new Worker(queue, async () => void handled++, options));
    try {
      return await stepRate(
        seconds,
        () => producer.add(chain(steps)),
        () => handled,
      );
    } finally {
      await Promise.all([...workers, producer].map((party) => party.close()));
    }
  };
}

export const flows: Scenario = {
  title: `Flows: a fan-in of ${fanOut} jobs, and chains of ${steps} steps through the client`,
  async *run(stage, settings) {
    for (const kind of storesOf(settings.backends)) {
      const gateway = await stage.gateway(kind);
      for (const [queueCount, where] of [
        [1, "in one queue"],
        [2, "over two queues"],
      ] as const) {
        const rates = await interleave(withLongWarmUp(settings, 2), {
          plain: jobgateSteps(gateway, "plain", queueCount),
          followUps: jobgateSteps(gateway, "followUps", queueCount),
          flows: jobgateSteps(gateway, "flows", queueCount),
          bullmq: bullmqSteps(await stage.server("redis"), queueCount),
        });
        for (const [name, samples] of [
          ["follow-ups", rates.followUps],
          ["steps with after", rates.flows],
        ] as const) {
          const ours = { name: `${titles[kind]}, ${name} ${where}`, unit: "jobs/s", samples };
          yield { ...ours, against: { name: "plain jobs", samples: rates.plain }, target: atLeast(0.5) };
          yield { ...ours, against: { name: "BullMQ's flows", samples: rates.bullmq }, target: atLeast(2) };
        }
      }
      const { wakes } = await interleave(settings, { wakes: fanIn(gateway) });
      yield {
        name: `${titles[kind]}, from the last acknowledgement to the last job`,
        unit: "ms",
        samples: wakes,
        target: under(50),
      };
      await stage.clear();
    }
  },
};
