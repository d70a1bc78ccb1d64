import { stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { expect } from "vitest";
import { FORMAT, table } from "../../src/backends/embedded/disk/layout.ts";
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
