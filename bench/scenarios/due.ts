import assert from "node:assert/strict";
import { warmed } from "../contenders.ts";
import { Queue } from "../load/queue.ts";
import { sampleFor } from "../load/timing.ts";
import { timeWake } from "../load/waking.ts";
import { under } from "../report/row.ts";
import { interleave } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { titles } from "../stage.ts";
import { percentile } from "../statistics.ts";

/** Stores keep times in whole milliseconds. */
const clockStepMs = 1;

/** Each gives one job's lateness. Clocks start before the request that sets them, so its trip counts as lateness. */
const causes: Record<string, (queue: Queue, timerMs: number) => Promise<number>> = {
  async "a delay ends"(queue, timerMs) {
    const { job, wakeMs } = await timeWake(
      () => queue.reserve(),
      () => queue.put(`?delay=${timerMs / 1000}`),
    );
    await queue.acknowledge(job);
    return wakeMs - timerMs;
  },
  async "a reservation runs out"(queue, timerMs) {
    await queue.put();
    const due = performance.now() + timerMs;
    await queue.reserve(`?wait=10&ttr=${timerMs / 1000}`);
    const job = await queue.reserve();
    const lateMs = performance.now() - due;
    await queue.acknowledge(job);
    return lateMs;
  },
  async "a kick"(queue) {
    const id = await queue.put("?delay=3600");
    return wakeBy(queue, `/jobs/${id}/kick`);
  },
  async "a resume"(queue) {
    await queue.http.text(204, "POST", `${queue.path}/pause`);
    await queue.put();
    return wakeBy(queue, "/resume");
  },
};

async function wakeBy(queue: Queue, action: string): Promise<number> {
  const { job, wakeMs } = await timeWake(
    () => queue.reserve(),
    () => queue.http.text(204, "POST", queue.path + action),
  );
  await queue.acknowledge(job);
  return wakeMs;
}

export const due: Scenario = {
  title: "How late a waiting worker gets a job that becomes ready",
  async *run(stage, { rounds, seconds, backends }) {
    for (const kind of backends) {
      const { http } = await warmed(await stage.gateway(kind));
      // beanstalkd's clock counts whole seconds.
      const [timerMs, boundMs] = kind === "beanstalk" ? [1000, 1000] : [10, 50];
      for (const [cause, lateMs] of Object.entries(causes)) {
        const queue = new Queue(http);
        const isFineDelay = cause === "a delay ends" && kind !== "beanstalk";
        const [label, percent, length] = isFineDelay
          ? ["99th percentile", 99, seconds]
          : ["the latest", 100, seconds / 8];
        const { late } = await interleave(
          { rounds, seconds: length, warmUpSeconds: seconds / 8 },
          { late: (round) => sampleFor(round, () => lateMs(queue, timerMs)) },
        );
        assert.ok(Math.min(...late.flat()) > -clockStepMs, `A job came before its time when ${cause}`);
        yield {
          name: `${titles[kind]}, ${cause}, ${label}`,
          unit: "ms",
          samples: late.map((round) => percentile(round, percent)),
          target: under(isFineDelay ? 10 : boundMs),
        };
      }
      await stage.clear();
    }
  },
};
