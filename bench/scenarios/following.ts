import assert from "node:assert/strict";
import { once } from "node:events";
import { Queue } from "../load/queue.ts";
import { sampleFor } from "../load/timing.ts";
import { timeWake } from "../load/waking.ts";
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

export const following: Scenario = {
  title: "Following jobs, on Redis",
  async *run(stage, settings) {
    const queue = new Queue((await stage.gateway("redis")).http);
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
    const against = { name: "one stream", samples: [redis.connections] };
    const count = settings.jobs / 100;
    while (streams.length < count) {
      // A few at a time, to stay within the listen backlog.
      const wave = Array.from({ length: Math.min(100, count - streams.length) }, () => openStream(followed));
      streams.push(...(await Promise.all(wave)));
    }
    assert.ok(!streams.some((stream) => stream.destroyed), "An event stream ended before its job");
    const name = `${show(count)} event streams, to the backend`;
    yield { name, unit: "connections", samples: [redis.connections], against, target: atMost(1) };
  },
};
