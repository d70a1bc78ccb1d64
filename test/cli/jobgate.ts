import { spawn } from "node:child_process";
import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";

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
  /** What a command that must succeed prints. */
  async function output(args, input) {
    const { status, stdout, stderr } = await run(args, input);
    expect(status, stderr).toBe(0);
    return stdout.trimEnd();
  }
  const json = async (args) => JSON.parse(await output(`${args} --json`));
  return Object.assign(run, { start: begin, output, json });
}

export const onTerminal = (...args) =>
  start("python3", ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", process.execPath, main, ...args]);

export const cells = (table) => table.split("\n").map((row) => row.split(/ {2,}/));
