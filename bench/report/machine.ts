import { spawnSync } from "node:child_process";
import { open } from "node:fs/promises";
import { createRequire } from "node:module";
import { arch, availableParallelism, cpus, totalmem, type } from "node:os";
import { join } from "node:path";
import { removeDir, scratchDir } from "../../test/support/servers.ts";
import { lmstfy } from "../contenders.ts";
import { sampleFor, timeMs } from "../load/timing.ts";
import { redisSettings } from "../stage.ts";
import { median } from "../statistics.ts";
import { perSecond } from "../usage.ts";
import { show } from "./numbers.ts";

export async function describeMachine(): Promise<Record<string, string>> {
  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  return {
    Machine: `${type()} ${arch()}, ${availableParallelism()} cores (model ${cpus()[0]?.model}), ${memory}`,
    "Other work at the start": `${Math.round(await busyPercent())}% of a core`,
    Disk: `${show(await diskSyncMs())} ms to write and sync 4 kB`,
    Node: process.versions.node,
    Redis: `${versionOf("redis-server", "--version")} with ${redisSettings.join(" ")}`,
    beanstalkd: `${versionOf("beanstalkd", "-v")} with its binlog`,
    BullMQ: createRequire(import.meta.url)("bullmq/package.json").version,
    lmstfy: lmstfy ? "started apart, with a Redis of its own" : "not measured, since LMSTFY_URL is not set",
    wrk: versionOf("wrk", "--version"),
  };
}

async function busyPercent(): Promise<number> {
  const busyMs = () => cpus().reduce((sum, { times }) => sum + times.user + times.nice + times.sys, 0);
  return (await perSecond(busyMs, 0.5)) / 10;
}

/** Measured in the directory that holds the embedded store, whose speed follows it. */
export async function diskSyncMs(): Promise<number> {
  const dir = await scratchDir();
  const file = await open(join(dir, "page"), "w");
  const page = Buffer.alloc(4096, 1);
  const writeAndSync = () => file.write(page, 0, page.length, 0).then(() => file.datasync());
  const samples = await sampleFor(0.2, () => timeMs(writeAndSync));
  await file.close();
  await removeDir(dir);
  return median(samples);
}

function versionOf(program: string, flag: string): string {
  const { stdout, error } = spawnSync(program, [flag], { encoding: "utf8" });
  if (error) throw new Error(`The benchmark needs ${program}. Install it with apt or Homebrew.`, { cause: error });
  return /\d+(\.\d+)+/.exec(stdout)?.[0] ?? stdout.trim();
}
