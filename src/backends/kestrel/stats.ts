import type { Stats } from "../job.ts";
import { queueName, type Reply } from "./protocol.ts";

export interface QueueStats {
  ready: number;
  reserved: number;
  waiters: number;
  /** How many items have been put. Only Kestrel itself tells. */
  puts: number | undefined;
  journalBytes: number | undefined;
}

export interface ServerStats {
  own: Stats;
  queues: Map<string, QueueStats>;
}

/**
 * `queue_a_total_items` may be a counter of the queue `a` or the length of `a_total`, and Kestrel can send both.
 * Only the order tells them apart: every server sends a queue's `items` first, and its `open_transactions` later.
 */
export function readStats({ stats = [] }: Reply): ServerStats {
  const own: [string, string | number][] = [];
  const queues = new Map<string, QueueStats>();
  const counters = new Map<string, number>();
  for (const [name, value] of stats) {
    if (!/^queue_.+_/.test(name)) {
      own.push([name, /^\d+$/.test(value) ? Number(value) : value]);
      continue;
    }
    counters.set(name, Number(value));
    const queue = /^queue_(.+)_open_transactions$/.exec(name)?.[1];
    if (queue === undefined) continue;
    const counter = (suffix: string) => counters.get(`queue_${queue}_${suffix}`);
    const ready = counter("items");
    if (ready === undefined) continue;
    if (queueName.pattern.test(queue)) {
      // siberite's count goes below zero when a queue is deleted under an open item.
      const reserved = Math.max(Number(value), 0);
      const waiters = counter("waiters") ?? 0;
      queues.set(queue, { ready, reserved, waiters, puts: counter("total_items"), journalBytes: counter("logsize") });
    }
    counters.clear();
  }
  return { own: Object.fromEntries(own), queues };
}
