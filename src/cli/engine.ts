import { setFlagsFromString } from "node:v8";

/** These concern the whole process, so only `serve` sets them. docs/performance.md says what each is worth. */
export function tuneEngine(): void {
  // Little outlives a request, so waking other threads to help collect it costs more than it saves.
  setFlagsFromString("--no-parallel-scavenge");
  // A few batches in flight can make V8 take a kind of object for long-lived, and make all later ones in the old
  // generation. Dead or not, each then keeps its jobs alive until a full collection.
  setFlagsFromString("--no-allocation-site-pretenuring");
  // Buffers count towards the next full collection. On a small heap, large bodies would set one off a dozen times a
  // second, before a cheap collection could free them.
  setFlagsFromString("--heap-growing-percent=200");
}
