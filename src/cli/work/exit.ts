import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { setImmediate } from "node:timers/promises";
import { abortable, sleep } from "../../client/signals.ts";
import type { Output } from "./output.ts";

const KILL_AFTER_MS = 10_000;
/** For output that is still on its way through a child, as with `exec > >(tee log)`. */
const LATE_OUTPUT_MS = 100;
export const isPosix = process.platform !== "win32";

/**
 * Resolves when the program has exited and its output is read, whatever children it leaves. If `signal` aborts first,
 * the program is ended with its children, and the signal's reason is the answer.
 */
export async function untilEnded(
  child: ChildProcess,
  outputs: Output[],
  signal: AbortSignal,
): Promise<Error | undefined> {
  const exited = once(child, "exit").then(() => {
    for (const output of outputs) output.readRest();
  });
  const closed = Promise.all([exited, ...outputs.map((output) => output.closed)]);
  try {
    await abortable(exited, signal);
  } catch (reason) {
    signalGroup(child, "SIGTERM");
    await within(KILL_AFTER_MS, closed);
    signalGroup(child, "SIGKILL");
    await exited;
    return reason as Error;
  }
  await within(LATE_OUTPUT_MS, closed);
  return undefined;
}

async function within(ms: number, promise: Promise<unknown>): Promise<void> {
  const finished = new AbortController();
  // A busy event loop can run the timer before it has read the pipes, which it does before an immediate.
  const timeIsUp = sleep(ms, finished.signal).then(() => setImmediate());
  await Promise.race([promise, timeIsUp]);
  finished.abort();
}

function signalGroup(child: ChildProcess, signal: NodeJS.Signals): void {
  try {
    process.kill(isPosix ? -child.pid! : child.pid!, signal);
  } catch {
    // All of it has ended.
  }
}
