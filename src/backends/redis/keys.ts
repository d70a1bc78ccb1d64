import { Command } from "ioredis";

export const defaultPrefix = "jobgate:";

/**
 * Queues are spread over this many hash tags. Each has its own list of queues in the same Cluster slot, so a script
 * lists and unlists its queue atomically. The number is part of the stored format.
 */
const SHARD_COUNT = 128;

/** The keys that a script declares, and the Cluster slot that they share. */
export interface Place {
  keys: string[];
  slot: number;
}

const slotOf = (key: string): number => new Command("get", [key]).getSlot()!;

/** The second key never exists: with it, a slot on the move refuses a script whole rather than half-way. */
function place(shard: string, key: string, ...others: string[]): Place {
  return { keys: [key, `${shard}|absent`, ...others], slot: slotOf(key) };
}

/** Its first key holds the queue's state, starts all its other keys, and is the channel that wakes its waiters. */
export function queuePlace(prefix: string, name: string): Place {
  const shard = `${prefix}{${slotOf(name) % SHARD_COUNT}}`;
  return place(shard, shard + name);
}

export function shardPlaces(prefix: string): Place[] {
  return Array.from({ length: SHARD_COUNT }, (_, index) => {
    const shard = `${prefix}{${index}}`;
    return place(shard, `${shard}|queues`, `${shard}|pauses`);
  });
}
