import { Command } from "ioredis";

const defaultPrefix = "jobgate:";

/**
 * Queues are spread over this many hash tags. Each has its own indexes and records in the same Cluster slot, so a
 * script changes those along with a queue. The number is part of the stored format.
 */
const SHARD_COUNT = 128;

export interface Shard {
  /** What all its keys start with. */
  name: string;
  slot: number;
  /** Never exists. A command that names it is refused whole, rather than half-way, while the slot is on the move. */
  absentKey: string;
}

export interface QueuePlace {
  name: string;
  shard: Shard;
  /** Holds the queue's state, starts all its other keys, and is the channel that wakes its waiters. */
  key: string;
}

const slotOf = (key: string): number => new Command("get", [key]).getSlot()!;

/** The names of keys and channels under one prefix. The scripts add the suffixes. */
export class Keys {
  readonly shards: Shard[];
  /** Tells of changed records. */
  readonly recordsChannel: string;
  readonly silentChannel: string;

  constructor(readonly prefix = defaultPrefix) {
    this.shards = Array.from({ length: SHARD_COUNT }, (_, index) => {
      const name = `${prefix}{${index}}`;
      return { name, slot: slotOf(name), absentKey: `${name}|absent` };
    });
    this.recordsChannel = `${prefix}records`;
    this.silentChannel = `${prefix}silence`;
  }

  shardOf(queue: string): Shard {
    return this.shards[slotOf(queue) % SHARD_COUNT]!;
  }

  placeOf(name: string): QueuePlace {
    const shard = this.shardOf(name);
    return { name, shard, key: shard.name + name };
  }
}
