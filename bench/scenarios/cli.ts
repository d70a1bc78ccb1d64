import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { body } from "../load/jobs.ts";
import { Queue } from "../load/queue.ts";
import { sampleFor, timeMs } from "../load/timing.ts";
import { show } from "../report/numbers.ts";
import { under } from "../report/row.ts";
import { interleave } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { cliPath, type Gateway, withoutOwnSettings } from "../stage.ts";
import { median } from "../statistics.ts";

const reportPeak = `data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))`;

function node({ url }: Gateway, ...args: string[]) {
  return promisify(execFile)(process.execPath, args, {
    env: { ...process.env, ...withoutOwnSettings, JOBGATE_URL: url },
  });
}

async function putLinesPeakMB(gateway: Gateway, lines: number): Promise<number> {
  const queue = new Queue(gateway.http);
  const run = node(gateway, "--import", reportPeak, cliPath, "put", queue.name, "--lines");
  const hundred = Buffer.from(`${body}\n`.repeat(100));
  const input = Readable.from(Array.from({ length: lines / 100 }, () => hundred));
  const [{ stderr }] = await Promise.all([run, pipeline(input, run.child.stdin!)]);
  assert.equal((await queue.counts()).ready, lines);
  return (Number(/^peak (\d+)$/m.exec(stderr)![1]) * 1024) / 1e6;
}

export const cli: Scenario = {
  title: "The command line, on Redis",
  async *run(stage, { rounds, seconds, jobs }) {
    const gateway = await stage.gateway("redis");
    const queue = new Queue(gateway.http);
    const timed = (work: () => Promise<unknown>) => async (length: number) =>
      median(await sampleFor(length, () => timeMs(work)));
    const times = await interleave(
      { rounds, seconds: seconds / 4 },
      {
        put: timed(() => node(gateway, cliPath, "put", queue.name, body)),
        floor: timed(() => node(gateway, "-e", "0").then(() => queue.put())),
      },
    );
    const floor = { name: "node -e 0, and a put", samples: times.floor };
    yield { name: "jobgate put", unit: "ms", samples: times.put, against: floor, target: under(2.5) };

    const fewer = jobs / 10;
    yield {
      name: `jobgate put --lines, peak memory for ${show(jobs)} lines`,
      unit: "MB",
      samples: [await putLinesPeakMB(gateway, jobs)],
      against: { name: `${show(fewer)} lines`, samples: [await putLinesPeakMB(gateway, fewer)] },
      target: under(1.5),
    };
  },
};
