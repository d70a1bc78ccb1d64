// Builds dist/. With --if-stale, only if a source is newer than the last build.
import { spawnSync } from "node:child_process";
import { chmodSync, cpSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";

const MAIN = "dist/cli/main.js";

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const sources = readdirSync("src", { recursive: true }).map((file) => join("src", file));
const inputs = [...sources, "package-lock.json", "tsconfig.json"];

if (!process.argv.includes("--if-stale") || inputs.some((file) => changedAt(file) > changedAt(MAIN))) {
  spawnSync(process.execPath, ["node_modules/typescript/bin/tsc"], { stdio: "inherit" });
  for (const file of sources.filter((source) => source.endsWith(".lua"))) cpSync(file, file.replace("src", "dist"));
  chmodSync(MAIN, 0o755);
}
