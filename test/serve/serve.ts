import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { connectApi } from "../support/api.ts";
import { main } from "../support/gateway.ts";
import { removeDir, scratchDir, until } from "../support/servers.ts";

export { main };

/** Closes a server or a client when the test ends. */
export async function owned(starting) {
  const started = await starting;
  onTestFinished(() => started.close());
  return started;
}

export async function ownDir() {
  const dir = await scratchDir();
  onTestFinished(() => removeDir(dir));
  return dir;
}

/** Runs a program in a directory of its own, with no variables but those given, and keeps what it prints. */
export async function run([command, ...args], { cwd, variables = {} } = {}) {
  cwd ??= await ownDir();
  const child = spawn(command, args, { cwd, env: { PATH: process.env.PATH, JOBGATE_PORT: "0", ...variables } });
  const program = { cwd, child, stdout: "", stderr: "", exited: once(child, "close").then(([code]) => code) };
  for (const stream of ["stdout", "stderr"]) child[stream].on("data", (text) => (program[stream] += text));
  onTestFinished(async () => {
    child.kill("SIGKILL");
    await program.exited;
  });
  return program;
}

export async function runServe({ settings, flags = [], variables, cwd } = {}) {
  cwd ??= await ownDir();
  if (settings) await writeFile(join(cwd, "jobgate.yaml"), JSON.stringify(settings));
  const config = settings ? ["--config", "jobgate.yaml"] : [];
  return run([process.execPath, main, "serve", ...config, ...flags], { cwd, variables });
}

/** Resolves once the program says that it listens, and adds its `url`, an `api` on it, and `logged`. */
export async function listening(program, headers) {
  const urlOf = () => /Listening on (\S+)/.exec(program.stdout)?.[1];
  await until(() => urlOf() || program.child.exitCode !== null, "the gateway to start");
  const url = urlOf();
  if (!url) throw new Error(`The gateway exited at its start:\n${program.stderr}`);
  const lines = () => program.stdout.split("\n").slice(0, -1);
  const logged = (pattern = /./) =>
    lines()
      .map(JSON.parse)
      .filter(({ msg }) => pattern.test(msg));
  return Object.assign(program, { url, api: await owned(connectApi(url, { headers })), logged });
}

export const serve = async (given, headers) => listening(await runServe(given), headers);
