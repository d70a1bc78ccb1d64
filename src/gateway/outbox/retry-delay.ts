import { LRUCache } from "lru-cache";

const SHORTEST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;
/** However many entries of a queue wait, a gateway tries one in this time, and so has time for other queues. */
const GAP_MS = 2;

/** For each queue, when the last of its entries is tried again, by `performance.now()`. */
const lastRetries = new LRUCache<string, number>({ max: 10_000 });

/** How long an entry waits whose jobs could not be put. One that has waited long, or among many, is tried less often. */
export function retryDelayMs(queue: string, ageMs: number): number {
  const now = performance.now();
  const turn = Math.max(now, lastRetries.get(queue) ?? 0) + GAP_MS;
  lastRetries.set(queue, turn);
  return Math.max(SHORTEST_RETRY_MS, Math.min(ageMs / 4, LONGEST_RETRY_MS), turn - now);
}
