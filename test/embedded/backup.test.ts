import { execFile } from "node:child_process";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect } from "vitest";
import { newJob } from "../support/driver.ts";
import { until } from "../support/servers.ts";
import { openStore, reserveAll, runProgram, test } from "./fixtures.ts";

const program = fileURLToPath(new URL("programs/backup.ts", import.meta.url));
const backup = (args, env = {}) =>
  promisify(execFile)(process.execPath, ["--import", "tsx", program, ...args], { env: { ...process.env, ...env } });

test("a backup taken under load restores every job that was answered before it began", async ({ dir }) => {
  const [data, target] = [join(dir, "data"), join(dir, "backups", "1")];
  const busy = runProgram("busy", data);
  await until(() => busy.printed.length > 500, "the load");
  const answered = busy.printed.filter(({ put }) => put);
  await backup(["--data", data, target]);
  const answersSoFar = busy.printed.length;
  await until(() => busy.printed.length > answersSoFar + 100, "the gateway to go on");
  await busy.kill();

  const { queue } = await openStore(target);
  const { ready } = await queue.counts();
  const bodies = new Map((await reserveAll(queue)).map(({ id, body }) => [id, String(body)]));
  expect(bodies.size).toBe(ready);
  expect(answered.filter(({ put, body }) => bodies.get(put) !== body)).toEqual([]);

  const [[{ id }]] = await queue.put([[newJob("after the restore")]]);
  expect(busy.printed.some(({ put, acknowledged }) => (put ?? acknowledged) === id)).toBe(false);
});

test("a backup needs a store, and overwrites nothing", async ({ dir }) => {
  const data = join(dir, "data");
  await expect(backup([join(dir, "copy")], { JOBGATE_DATA: data })).rejects.toThrow(`${data} holds no embedded store`);
  expect(await readdir(dir)).toEqual([]);

  await (await openStore(data)).close();
  await writeFile(join(dir, "notes"), "");
  await expect(backup(["--data", data, dir])).rejects.toThrow(`${dir} is not empty`);
});
