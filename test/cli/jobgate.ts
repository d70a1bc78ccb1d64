import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** Starts a program, which ends with the test at the latest. Its output gathers in `stdout` and `stderr`. */
export function start(file, args, { env, cwd } = {}) {
  const child = spawn(file, args.map(String), { env: { PATH: process.env.PATH, ...env }, cwd });
  const chunks = [];
  const running = {
    child,
    stderr: "",
    get bytes() {
      return Buffer.concat(chunks);
    },
    get stdout() {
      return running.bytes.toString();
    },
    ended: once(child, "close").then(([status]) => ({ ...running, status })),
  };
  child.stdout.on("data", (chunk) => chunks.push(chunk));
  child.stderr.setEncoding("utf8").on("data", (text) => (running.stderr += text));
  // A program that fails may leave its input unread.
  child.stdin.on("error", () => {});
  onTestFinished(() => void child.kill("SIGKILL"));
  return running;
}

/** The built command line, against one gateway. Arguments are split at spaces unless they come as an array. */
export function commandLine(url, env = {}) {
  const begin = (args) =>
    start(process.execPath, [main, ...(Array.isArray(args) ? args : args.split(" "))], {
      env: { JOBGATE_URL: url, ...env },
    });
  function run(args, input = "") {
    const { child, ended } = begin(args);
    child.stdin.end(input);
    return ended;
  }
  return Object.assign(run, { start: begin });
}
