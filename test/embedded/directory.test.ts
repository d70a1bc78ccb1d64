import { chmod, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { FORMAT, table } from "../../src/backends/embedded/disk/layout.ts";
import { dataFile } from "../../src/backends/embedded/disk/lmdb.ts";
import { ConfigError } from "../../src/errors/problem.ts";
import { newJob } from "../support/driver.ts";
import { until } from "../support/servers.ts";
import { openStore, runProgram, test, withDb } from "./fixtures.ts";

async function refusalOf(dir) {
  const error = await openStore(dir).catch((refusal) => refusal);
  expect(error).toBeInstanceOf(ConfigError);
  return error.message;
}

test("a second gateway is refused by name, until the first is killed", async ({ dir }) => {
  const owner = runProgram("busy", dir);
  await until(() => owner.printed.length > 0, "the owner to start");
  for (const _attempt of [1, 2]) {
    expect(await refusalOf(dir)).toContain(`${dir} is in use by another gateway (process ${owner.pid})`);
  }
  await owner.kill();
  expect((await (await openStore(dir)).queue.counts()).ready).toBeGreaterThan(0);
});

test("refusing a second gateway of the same process leaves the first its directory", async ({ dir }) => {
  const first = await openStore(dir);
  expect(await refusalOf(dir)).toContain("is in use");

  const outsider = runProgram("busy", dir);
  await until(() => outsider.errors.includes("is in use"), "the other process to be refused");
  await first.queue.put([[newJob("a")]]);
  await first.close();
  expect(await (await openStore(dir)).queue.counts()).toMatchObject({ ready: 1 });
});

test("a newer format is refused by name, and left as it is", async ({ dir }) => {
  await withDb(dir, (db) => db.put([table.format], [FORMAT + 1]));
  for (const _attempt of [1, 2]) {
    expect(await refusalOf(dir)).toContain(`${dir} has format ${FORMAT + 1}, and this jobgate reads format ${FORMAT}`);
  }
});

test("a new directory is made for its owner's eyes only, whatever its name", async ({ dir }) => {
  const nested = join(dir, "a b", "jobs.v1");
  await openStore(nested);
  expect((await stat(nested)).mode & 0o777).toBe(0o700);
});

test("in a directory that all may read, the files are for their owner alone", async ({ dir }) => {
  await chmod(dir, 0o755);
  await openStore(dir);
  const modes = await Promise.all((await readdir(dir)).map(async (name) => (await stat(join(dir, name))).mode & 0o777));
  expect(new Set(modes)).toEqual(new Set([0o600]));
});

test("a truncated file stops the start with a message, and is left as it is", async ({ dir }) => {
  const { queue, close } = await openStore(dir);
  await queue.put([Array.from({ length: 100 }, () => newJob(Buffer.alloc(5000, "x")))]);
  await close();
  const whole = await readFile(dataFile(dir));
  for (const bytes of [0, 100, 8192, whole.length / 2, whole.length - 4096]) {
    await writeFile(dataFile(dir), whole.subarray(0, bytes));
    expect(await refusalOf(dir)).toContain(`${dataFile(dir)} is truncated`);
    expect((await stat(dataFile(dir))).size).toBe(bytes);
  }
});

test("a file that ends before pages that were never written is not taken for truncated", async ({ dir }) => {
  const { queue, close } = await openStore(dir);
  for (const _job of [1, 2, 3]) await queue.put([[newJob("kept")]]);
  await close();
  // These leave free pages, which the list of free pages takes instead of one at the end.
  for (const bytes of [100_000, 1, 2, 3]) await withDb(dir, (db) => db.put([98], [Buffer.alloc(bytes)]));
  await withDb(dir, (db) => {
    db.put([99], [Buffer.alloc(2 ** 20)]);
    db.remove([99]);
  });
  const { lastPageNumber, pageSize } = await withDb(dir, (db) => db.getStats());
  expect((await stat(dataFile(dir))).size).toBeLessThan(lastPageNumber * pageSize);
  expect(await (await openStore(dir)).queue.counts()).toMatchObject({ ready: 3 });
});

test("a path that can't be a directory stops the start with the reason", async ({ dir }) => {
  await writeFile(join(dir, "file"), "");
  expect(await refusalOf(join(dir, "file"))).toMatch(/file can't be opened: EEXIST/);
  expect(await refusalOf("")).toContain("needs a directory");
});

test("closing finishes the calls under way, and refuses later ones as not done", async ({ dir }) => {
  const { queue, close } = await openStore(dir);
  await Promise.all([queue.put([[newJob("a")]]), close()]);
  await expect(queue.put([[newJob("b")]])).rejects.toMatchObject({ code: "backend_unavailable" });
  expect(await (await openStore(dir)).queue.counts()).toMatchObject({ ready: 1 });
});
