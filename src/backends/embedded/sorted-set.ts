import type { Db } from "./layout.ts";
import type { Tuple } from "./tuple.ts";

export interface Entry {
  score: number;
  seq: number;
}

const CHUNK_SIZE = 32;

/** The jobs of one score whose sequence numbers run from `base`, a bit each. */
interface Chunk {
  score: number;
  base: number;
  bits: number;
  storedBits: number;
}

const lowestBit = (bits: number): number => 31 - Math.clz32(bits & -bits);
const firstOf = ({ score, base, bits }: Chunk): Entry => ({ score, seq: base + lowestBit(bits) });
const baseOf = (seq: number): number => Math.floor(seq / CHUNK_SIZE) * CHUNK_SIZE;

/**
 * Jobs sorted by (score, sequence). Jobs that are put or reserved together are neighbours,
 * so storing them in chunks, and holding back the chunk in use, makes one write of many.
 */
export class SortedSet {
  #chunk: Chunk | undefined;
  /** `undefined` if the set is empty, and `null` while that isn't known. */
  #first: Entry | undefined | null = null;

  constructor(
    private readonly db: Db,
    private readonly prefix: Tuple,
  ) {}

  /** Spares a search where the caller has the answer of `first` on record. */
  startsWith(first: Entry | undefined): this {
    this.#first = first;
    return this;
  }

  add(score: number, seq: number): void {
    const chunk = this.#load(score, baseOf(seq));
    chunk.bits |= 1 << (seq - chunk.base);
    const first = this.#first;
    if (first === undefined || (first && (score - first.score || seq - first.seq) < 0)) this.#first = { score, seq };
  }

  delete(score: number, seq: number): void {
    const chunk = this.#load(score, baseOf(seq));
    chunk.bits &= ~(1 << (seq - chunk.base));
    if (seq === this.#first?.seq) this.#first = chunk.bits === 0 ? null : firstOf(chunk);
  }

  first(): Entry | undefined {
    if (this.#first === null) {
      [this.#chunk] = this.#chunks(0, 0);
      this.#first = this.#chunk && firstOf(this.#chunk);
    }
    return this.#first;
  }

  /** The first job of the highest score. The set must not be empty. */
  firstOfLastScore(): Entry {
    this.flush();
    const [key] = this.db.getKeys({ start: [...this.prefix, Infinity], reverse: true, limit: 1 });
    const [entry] = this.after({ score: key.at(-2), seq: 0 });
    return entry!;
  }

  /** The set must not change while this is read. */
  *after({ score, seq }: Entry = { score: 0, seq: 0 }): Generator<Entry> {
    for (const chunk of this.#chunks(score, baseOf(seq))) {
      for (; chunk.bits !== 0; chunk.bits &= chunk.bits - 1) {
        const entry = firstOf(chunk);
        if (entry.score > score || entry.seq > seq) yield entry;
      }
    }
  }

  flush(): void {
    const chunk = this.#chunk;
    if (!chunk || chunk.bits === chunk.storedBits) return;
    const key = [...this.prefix, chunk.score, chunk.base];
    if (chunk.bits === 0) this.db.remove(key);
    else this.db.put(key, [chunk.bits >>> 0]);
    chunk.storedBits = chunk.bits;
  }

  #load(score: number, base: number): Chunk {
    if (this.#chunk?.score === score && this.#chunk.base === base) return this.#chunk;
    this.flush();
    const stored = this.#first === undefined ? undefined : this.db.get([...this.prefix, score, base]);
    const bits = ((stored?.[0] ?? 0) as number) | 0;
    this.#chunk = { score, base, bits, storedBits: bits };
    return this.#chunk;
  }

  *#chunks(score: number, base: number): Generator<Chunk> {
    this.flush();
    const range = { start: [...this.prefix, score, base], end: [...this.prefix, Infinity] };
    for (const { key, value } of this.db.getRange(range)) {
      const bits = (value[0] as number) | 0;
      yield { score: key.at(-2), base: key.at(-1), bits, storedBits: bits };
    }
  }
}
