import assert from "node:assert/strict";
import { once } from "node:events";
import type { Readable } from "node:stream";
import { warmed } from "../contenders.ts";
import { Queue } from "../load/queue.ts";
import { sampleFor } from "../load/timing.ts";
import { timeWake } from "../load/waking.ts";
import { inWaves } from "../load/waves.ts";
import { show } from "../report/numbers.ts";
import { atMost, under } from "../report/row.ts";
import { interleave } from "../rounds.ts";
import type { Scenario } from "../scenario.ts";
import { median } from "../statistics.ts";

async function putToResultMs(queue: Queue): Promise<number> {
  const { http, path } = queue;
  let tookMs = 0;
  async function work() {
    const { url } = await queue.reserve();
    await http.text(204, "POST", url.replace("?", "/complete?"), "done");
  }
  await timeWake(work, async () => {
    const start = performance.now();
    const id = await queue.put("?keep=60");
    assert.equal(await http.text(200, "GET", `${path}/jobs/${id}/result?wait=10`), "done");
    tookMs = performance.now() - start;
  });
  return tookMs;
}

/** Resolves at the stream's first event and leaves it open. */
async function openStream(queue: Queue) {
  const path = `${queue.path}/jobs/${await queue.put("?keep=60")}/events`;
  const { statusCode, body } = await queue.http.pool.request({
    method: "GET",
    path,
    headers: { accept: "text/event-stream" },
  });
  assert.equal(statusCode, 200);
  await once(body, "data");
  // Closing the stage cuts the stream. One that was cut earlier shows as destroyed.
  return body.on("error", () => {});
}

/** Proves that the stream of the queue's next job is live, and so that the gateway has opened all that it needs for it. */
async function expectChange(queue: Queue, stream: Readable): Promise<void> {
  await Promise.all([once(stream, "data", { signal: AbortSignal.timeout(10_000) }), queue.reserve()]);
}

export const following: Scenario = {
  title: "Following jobs, on Redis",
  async *run(stage, settings) {
    const queue = new Queue((await warmed(await stage.gateway("redis"))).http);
    const { times } = await interleave(settings, {
      times: async (seconds) => median(await sampleFor(seconds, () => putToResultMs(queue))),
    });
    yield {
      name: "from a put to its result with an idle worker, median",
      unit: "ms",
      samples: times,
      target: under(5),
    };

    const redis = await stage.proxy(await stage.server("redis"));
    const followed = new Queue((await stage.gatewayOn(redis.url)).http);
    const streams = [await openStream(followed)];
    await expectChange(followed, streams[0]!);
    const against = { name: "one stream", samples: [redis.connections] };
    const count = settings.jobs / 100;
    streams.push(await openStream(followed), ...(await inWaves(count - 2, () => openStream(followed))));
    await expectChange(followed, streams[1]!);
    assert.ok(!streams.some((stream) => stream.destroyed), "An event stream ended before its job");
    const name = `${show(count)} event streams, to the backend`;
    yield { name, unit: "connections", samples: [redis.connections], against, target: atMost(1) };
  },
};
