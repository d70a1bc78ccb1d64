import { expect, test } from "vitest";
import { dial, head } from "../access/setup.ts";
import { owned, serve } from "../serve/serve.ts";
import { gate, startReceiver } from "../support/receiver.ts";
import { startRedis, until } from "../support/servers.ts";

test.each(["embedded", "redis"])("SIGTERM gives back the jobs of an answer that nobody reads, on %s", async (kind) => {
  const settings = kind === "redis" ? { backends: { main: (await owned(startRedis())).url } } : {};
  const gateway = await serve({ settings });
  const queue = gateway.api.queue("q");
  await queue.putBatch(Array(12).fill("x".repeat(1_000_000)));
  const { socket } = await dial(new URL(gateway.url).port);
  socket.pause().write(head(`POST ${queue.path}/reservations?max=12`));
  await until(async () => (await queue.counts()).reserved === 12, "the reserve");
  gateway.child.kill("SIGTERM");
  expect(await gateway.exited).toBe(0);

  const { api } = await serve({ settings, cwd: gateway.cwd });
  expect((await api.queue("q").reserve({ max: 12 })).map(({ attempts }) => attempts)).toEqual(Array(12).fill(1));
});

async function pushing(push) {
  const held = gate();
  const receiver = await owned(startReceiver(() => held));
  const settings = { queues: [{ match: "q", push: { url: receiver.url, concurrency: 1, ...push } }] };
  const gateway = await serve({ settings });
  await gateway.api.queue("q").putBatch(["first", "second"]);
  await receiver.received(1);
  return { held, receiver, settings, gateway };
}

test("SIGTERM lets a push in flight finish, and starts no other", async () => {
  const { held, receiver, gateway } = await pushing();
  gateway.child.kill("SIGTERM");
  await until(() => gateway.logged(/^Stopping/).length, "the stop to begin");
  held.open(200);
  expect(await gateway.exited).toBe(0);
  expect(receiver.requests).toHaveLength(1);
  const { api } = await serve({ cwd: gateway.cwd });
  expect(await api.queue("q").counts()).toMatchObject({ ready: 1, reserved: 0 });
});

test("a killed gateway's push comes again soon after its timeout, under the same id", async () => {
  const { held, receiver, settings, gateway } = await pushing({ timeout: 1 });
  gateway.child.kill("SIGKILL");
  await gateway.exited;
  held.open(200);
  await serve({ settings, cwd: gateway.cwd });
  const [lost, again] = (await receiver.received(3)).filter(({ body }) => body === "first");
  expect(again.headers).toMatchObject({ "webhook-id": lost.headers["webhook-id"], "job-attempts": "2" });
});
