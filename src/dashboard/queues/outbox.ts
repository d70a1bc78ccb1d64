import type { Counts } from "../../client/browser.ts";

/** Every flow passes through the outbox, so its entries are a fault only when they stay. */
const STUCK_MS = 5000;

/** For each queue whose outbox is not empty: its last count, and since when that has not fallen. */
const seen = new Map<string, { count: number; since: number }>();

/** To be called with every answer that has counts. */
export function watchOutbox({ name, outbox = 0, routed }: Counts): void {
  if (routed === false) return;
  const last = seen.get(name);
  if (outbox === 0) seen.delete(name);
  else seen.set(name, { count: outbox, since: last && outbox >= last.count ? last.since : performance.now() });
}

export function isOutboxStuck({ name }: Counts): boolean {
  return performance.now() - (seen.get(name)?.since ?? Infinity) > STUCK_MS;
}
