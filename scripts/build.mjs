// Builds dist/. With --if-stale, only if a source is newer than the last build.
import { execFileSync } from "node:child_process";
import { chmodSync, cpSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";

/** Written last, so a build that failed is stale. */
const PAGE = "dist/dashboard/index.html";

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const run = (...args) => execFileSync(process.execPath, args, { stdio: "inherit" });

const sources = readdirSync("src", { recursive: true }).map((file) => join("src", file));
const inputs = [...sources, "package-lock.json", "tsconfig.json"];

if (!process.argv.includes("--if-stale") || inputs.some((file) => changedAt(file) > changedAt(PAGE))) {
  rmSync("dist", { recursive: true, force: true });
  run("node_modules/typescript/bin/tsc");
  for (const file of sources.filter((source) => source.endsWith(".lua"))) cpSync(file, file.replace("src", "dist"));
  chmodSync("dist/cli/main.js", 0o755);
  run("node_modules/vite/bin/vite.js", "build", "--config", "src/dashboard/vite.config.ts", "--logLevel", "warn");
}
