import { expect, test } from "vitest";
import { ConfigError } from "../../src/errors/problem.ts";
import { newJob, openDriver } from "../support/driver.ts";
import { during } from "../support/during.ts";
import { redisCall, startRedis, until } from "../support/servers.ts";
import { openOnRedis, problem } from "./subject.ts";

test.each([1000, 100_000])("a full server refuses puts of %i bytes, and workers still drain it", async (size) => {
  const { server, queue, put, take, settle } = await openOnRedis();
  const body = "x".repeat(size);
  await queue.put([Array.from({ length: 20 }, () => newJob(body, { key: "a", keepMs: 60_000 }))]);
  await redisCall(server.port, "CONFIG", "SET", "maxmemory", 1);
  await expect(put(body)).rejects.toMatchObject(problem("backend_full", "maxmemory"));
  expect(await queue.counts()).toMatchObject({ ready: 20 });

  expect(await settle(await take(), "release")).toEqual([undefined]);
  expect(await settle(await take(20))).toEqual(Array(20).fill(undefined));
  expect(await queue.counts()).toMatchObject({ ready: 0, reserved: 0 });

  await redisCall(server.port, "CONFIG", "SET", "maxmemory", 0);
  await put(body);
});

test("a body that itself fills the server is not left in it", async () => {
  const { server, put } = await openOnRedis({ settings: ["--maxmemory", "4mb"] });
  await expect(put("x".repeat(5 * 2 ** 20))).rejects.toMatchObject(problem("backend_full"));
  await until(async () => (await redisCall(server.port, "DBSIZE")) === 0);
  await until(() => put());
});

test.each(["allkeys-lru", "volatile-ttl"])("the policy %s stops the start, with what to set", async (policy) => {
  const server = await during(startRedis("--maxmemory", "100mb", "--maxmemory-policy", policy));
  const error = await openDriver(server.url).catch((refused) => refused);
  expect(error).toBeInstanceOf(ConfigError);
  expect(error.message).toMatch(new RegExp(`${policy}.*noeviction`));
});

test("a server that begins to evict is not used until that is undone", async () => {
  const { server, backend, put } = await openOnRedis({ settings: ["--maxmemory-policy", "allkeys-lru"] });
  await put();
  await redisCall(server.port, "CONFIG", "SET", "maxmemory", "100mb");
  await expect(backend.status()).rejects.toMatchObject(problem("backend_unavailable", "noeviction"));
  await expect(put()).rejects.toMatchObject(problem("backend_unavailable", "noeviction"));

  await redisCall(server.port, "CONFIG", "SET", "maxmemory-policy", "noeviction");
  await until(() => put());
});
