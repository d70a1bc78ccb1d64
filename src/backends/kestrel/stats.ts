import type { Stats } from "../job.ts";
import { queueName, type Reply } from "./protocol.ts";

export interface Depth {
  ready: number;
  reserved: number;
}

export interface ServerStats {
  own: Stats;
  queues: Map<string, Depth>;
}

/**
 * `queue_a_total_items` may be a counter of the queue `a` or the length of `a_total`, and Kestrel can send both.
 * Only the order tells them apart: every server sends a queue's `items` first, and its `open_transactions` later.
 */
export function readStats({ stats = [] }: Reply): ServerStats {
  const own: [string, string | number][] = [];
  const queues = new Map<string, Depth>();
  const lengths = new Map<string, number>();
  for (const [name, value] of stats) {
    const [, queue = "", counter] = /^queue_(.+)_(items|open_transactions)$/.exec(name) ?? [];
    if (counter === "items") lengths.set(queue, Number(value));
    else if (lengths.has(queue)) {
      // siberite's count goes below zero when a queue is deleted under an open item.
      const depth = { ready: lengths.get(queue)!, reserved: Math.max(Number(value), 0) };
      if (queueName.pattern.test(queue)) queues.set(queue, depth);
      lengths.clear();
    } else if (!/^queue_.+_/.test(name)) own.push([name, /^\d+$/.test(value) ? Number(value) : value]);
  }
  return { own: Object.fromEntries(own), queues };
}
