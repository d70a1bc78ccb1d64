import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { configure } from "../../src/config/config.ts";
import { gatherSettings } from "../../src/config/sources.ts";
import { ConfigError } from "../../src/errors/problem.ts";
import { removeDir, scratchDir } from "../support/servers.ts";

/** Writes a file that lasts as long as the test. */
export async function fileOf(content) {
  const dir = await scratchDir();
  onTestFinished(() => removeDir(dir));
  const path = join(dir, "jobgate.yaml");
  await writeFile(path, content);
  return path;
}

/** What `jobgate serve` makes of a file's content, variables and flags. */
export async function load({ file, variables = {}, flags = {} }) {
  const config = file === undefined ? undefined : await fileOf(file);
  return configure(gatherSettings({ config, ...flags }, variables), variables);
}

/** The sentence that stops the start. Any other error would reach the user as a stack trace. */
export function refusal(given) {
  return load(given).then(
    () => Promise.reject(new Error("The settings were accepted")),
    (error) => (error instanceof ConfigError ? error.message : Promise.reject(error)),
  );
}
