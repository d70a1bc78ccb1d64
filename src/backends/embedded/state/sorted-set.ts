import { Counters } from "./counters.ts";

export interface Entry {
  score: number;
  seq: number;
}

const JOBS_PER_COUNTER = 32;

const baseOf = (seq: number): number => Math.floor(seq / JOBS_PER_COUNTER) * JOBS_PER_COUNTER;
const bitOf = (offset: number): number => (1 << offset) >>> 0;
const lowestBit = (bits: number): number => 31 - Math.clz32(bits & -bits);

/**
 * Jobs sorted by (score, sequence). Jobs that are put or reserved together are neighbours, so each is one bit of a
 * counter that it shares with them.
 */
export class SortedSet extends Counters {
  /** The job must not be in the set. */
  insert(score: number, seq: number): void {
    const base = baseOf(seq);
    this.add(score, base, bitOf(seq - base));
  }

  /** The job must be in the set. */
  delete(score: number, seq: number): void {
    const base = baseOf(seq);
    this.add(score, base, -bitOf(seq - base));
  }

  /** The set must not be empty. */
  get firstSeq(): number {
    const { base, value } = this.head.counters[0]!;
    return base + lowestBit(value);
  }

  /** The set must not change while this is read. */
  *after({ score, seq }: Entry = { score: 0, seq: 0 }): Generator<Entry> {
    for (const counter of this.from(score, baseOf(seq))) {
      for (let bits = counter.value | 0; bits !== 0; bits &= bits - 1) {
        const entry = { score: counter.score, seq: counter.base + lowestBit(bits) };
        if (entry.score > score || entry.seq > seq) yield entry;
      }
    }
  }
}
