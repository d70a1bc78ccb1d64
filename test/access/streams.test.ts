import { expect, onTestFinished, test, vi } from "vitest";
import { during } from "../support/during.ts";
import { startProxy } from "../support/proxy.ts";
import { startRedis, until } from "../support/servers.ts";
import { dial, head, serve } from "./setup.ts";

test("a quiet stream gets a comment every 15 seconds, for the proxies on its way", async () => {
  const { port, anyone } = await serve();
  const path = anyone.queue("q").jobPath(await anyone.queue("q").put("x", { keep: 60 }));
  vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());
  const line = await dial(port, head(`GET ${path}/events`));
  await until(() => line.heard.includes("event: state"), "the first event");
  vi.advanceTimersByTime(15_000);
  await until(() => line.heard.includes("\r\n:\n\n"), "the comment");
  line.socket.destroy();
  await until(() => vi.getTimerCount() === 0, "the timer to be cleared");
});

test("a gateway that stops closes its streams without an end, so that pages reconnect", async () => {
  const { anyone, close } = await serve();
  const queue = anyone.queue("q");
  const stream = await anyone.stream(`${queue.jobPath(await queue.put("x", { keep: 60 }))}/events`);
  await close();
  expect(await stream.ended).toMatchObject([{ event: "state" }]);
});

test("a stream hears of an end that came while its gateway was cut off from Redis", async () => {
  const redis = await during(startRedis());
  const proxy = await during(startProxy(redis.port));
  const follower = await serve({ backends: { main: `redis://127.0.0.1:${proxy.port}` } });
  const queue = (await serve({ backends: { main: redis.url } })).anyone.queue("q");
  const stream = await follower.anyone.stream(`${queue.jobPath(await queue.put("x", { keep: 60 }))}/events`);
  proxy.stall();
  await queue.ack((await queue.reserve())[0]);
  proxy.cut();
  proxy.resume();
  expect((await stream.ended).at(-1).data).toEqual({ outcome: "completed" });
});
