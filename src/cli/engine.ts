import { executionAsyncResource } from "node:async_hooks";
import { setFlagsFromString } from "node:v8";

const keptAlive: object[] = [];

/** Each of these is worth about 5% of a busy gateway's rate. They concern the whole process, so only `serve` sets them. */
export function tuneEngine(): void {
  // Little outlives a request, so waking other threads to help collect it costs more than it saves.
  setFlagsFromString("--no-parallel-scavenge");
  // If a full collection finds no pending tick, V8 forgets a tick's shape, and builds every later one the slow way.
  process.nextTick(() => keptAlive.push(executionAsyncResource()));
}
