import { expect, test } from "vitest";
import { ask, rules } from "../support/driver.ts";
import { anyServerUrl, bodies, freshName, numbered, openQueue, ownServer } from "./setup.ts";

test("a full pool gives an empty reserve, blocks neither puts nor deletes, and wakes a watch when it frees", async () => {
  const { backend, put, reserve, settle, woken } = await openQueue(await anyServerUrl(), { connections: 4 });
  await put(...numbered(5));
  const held = await reserve({ max: 5 });
  expect(held).toHaveLength(3);
  expect(await reserve()).toEqual([]);
  expect(backend.pool()).toEqual({ open: 4, max: 4 });

  const wake = woken();
  expect(await put("more")).toHaveLength(1);
  expect(await settle("delete", held[0])).toEqual([undefined]);
  await wake;
  expect(bodies(await reserve({ max: 5 }))).toEqual(["job 3"]);
});

test("watches on more queues than there are connections all wake, and leave the pool to workers", async () => {
  const url = await anyServerUrl();
  const { backend, put, reserve } = await openQueue(url, { connections: 3, emptyQueueDelayMs: 10 });
  const names = Array.from({ length: 6 }, freshName);
  const awake = new Set();
  for (const name of names) backend.queue(name, rules(), () => {}).watch(() => awake.add(name));
  const producers = await Promise.all(names.map((name) => openQueue(url, {}, name)));

  await Promise.all(producers.slice(2).map((producer) => producer.put("job")));
  await expect.poll(() => awake).toEqual(new Set(names.slice(2)));
  await put("a", "b");
  expect(await reserve({ max: 2 })).toHaveLength(2);
  expect(backend.pool().open).toBe(3);
});

test("many asks of an empty queue cost one read and one connection", async () => {
  const sent = [];
  const server = await ownServer({ onCommand: (line) => line.startsWith("get") && sent.push(line) });
  const { queue, backend } = await openQueue(server.url, {}, "q");
  await queue.reserve(Array.from({ length: 100 }, () => ask()));
  expect(sent).toEqual(["get q/open"]);
  expect(backend.pool().open).toBe(2);
});

test("closing the backend leaves no connection, and gives back what was held", async () => {
  const server = await ownServer();
  const { backend, put, reserve, woken, name } = await openQueue(server.url);
  await put("a", "b");
  await reserve({ max: 2 });
  woken();
  await backend.close();
  await expect.poll(() => server.connections).toBe(0);
  expect(await (await openQueue(server.url, {}, name)).queue.counts()).toMatchObject({ ready: 2, reserved: 0 });
});

test("a pool too small to hold a job stops the start", async () => {
  await expect(openQueue((await ownServer()).url, { connections: 1 })).rejects.toThrow("at least 2");
});
