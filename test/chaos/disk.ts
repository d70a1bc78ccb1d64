import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { removeDir, scratchDir } from "../support/servers.ts";

const DISK_MIB = 128;
const namespace = ["--map-root-user", "--mount"];

export const smallDiskNeeds = "a small disk of the run's own takes Linux with unprivileged user namespaces";
export const canMountSmallDisk = () =>
  spawnSync("unshare", [...namespace, "mount", "-t", "tmpfs", "none", tmpdir()]).status === 0;

/** A tmpfs that outlives the servers on it. It is mounted in the namespace of a process that ends with this one. */
export async function mountSmallDisk() {
  if (!canMountSmallDisk()) throw new Error(smallDiskNeeds);
  const mountPoint = await scratchDir();
  const script = `mount -t tmpfs -o size=${DISK_MIB}m none "$0"; echo; exec cat`;
  const holder = spawn("unshare", [...namespace, "sh", "-ec", script, mountPoint]);
  await once(holder.stdout, "readable");
  const dir = `/proc/${holder.pid}/root${mountPoint}`;
  const ballast = `${dir}/ballast`;
  return {
    dir,
    fill: () =>
      writeFile(ballast, Array(DISK_MIB + 1).fill(Buffer.alloc(2 ** 20))).catch((error) => {
        if (error.code !== "ENOSPC") throw error;
      }),
    free: () => rm(ballast),
    async close() {
      holder.stdin.end();
      await removeDir(mountPoint);
    },
  };
}
