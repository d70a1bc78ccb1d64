import type { Db } from "../disk/db.ts";
import { under } from "../disk/layout.ts";
import { type Key, LAST } from "../disk/tuple.ts";

export interface Counter {
  score: number;
  base: number;
  /** Above 0, or the counter doesn't exist. */
  value: number;
}

/** The first counter, and how many others there are. Its owner stores it. */
export interface FirstCounter extends Counter {
  others: number;
}

/**
 * Counters sorted by (score, base). The first lies in its owner's record and only the others under keys of their own,
 * so a short queue needs no keys for them, and finding the first takes no search.
 */
export class Counters {
  /** The last used of the others. Neighbouring jobs share one, so it is written only when another takes its place. */
  #open: (Counter & { storedValue: number }) | undefined;

  constructor(
    private readonly db: Db,
    private readonly prefix: Key,
    readonly first: FirstCounter,
  ) {}

  add(score: number, base: number, amount: number): void {
    const { first } = this;
    const order = score - first.score || base - first.base;
    if (first.value === 0 || order < 0) {
      if (first.value > 0) this.#addToOther(first.score, first.base, first.value);
      this.#setFirst(score, base, amount);
    } else if (order > 0) {
      this.#addToOther(score, base, amount);
    } else {
      first.value += amount;
      if (first.value === 0) this.#promoteNext();
    }
  }

  /** Those from (score, base) on. They must not change while this is read. */
  *from(score: number, base: number): Generator<Counter> {
    const { first, prefix } = this;
    if (first.value > 0 && (first.score - score || first.base - base) >= 0) yield first;
    if (first.others === 0) return;
    this.flush();
    for (const { key, value } of this.db.getRange({ ...under(prefix), start: [...prefix, score, base] })) {
      yield { score: key.at(-2), base: key.at(-1), value: value[0] as number };
    }
  }

  lastScore(): number {
    if (this.first.others === 0) return this.first.score;
    this.flush();
    const [key] = this.db.getKeys({ start: [...this.prefix, LAST], end: this.prefix, reverse: true, limit: 1 });
    return key.at(-2);
  }

  flush(): void {
    const open = this.#open;
    if (!open || open.value === open.storedValue) return;
    const key = [...this.prefix, open.score, open.base];
    if (open.value === 0) this.db.remove(key);
    else this.db.put(key, [open.value]);
    open.storedValue = open.value;
  }

  #setFirst(score: number, base: number, value: number): void {
    this.first.score = score;
    this.first.base = base;
    this.first.value = value;
  }

  #addToOther(score: number, base: number, amount: number): void {
    if (this.#open?.score !== score || this.#open.base !== base) {
      this.flush();
      const stored = this.first.others > 0 ? this.db.get([...this.prefix, score, base]) : undefined;
      const value = (stored?.[0] ?? 0) as number;
      this.#open = { score, base, value, storedValue: value };
    }
    if (this.#open.value === 0) this.first.others++;
    this.#open.value += amount;
    if (this.#open.value === 0) this.first.others--;
  }

  #promoteNext(): void {
    if (this.first.others === 0) {
      this.#setFirst(0, 0, 0);
      return;
    }
    const [next] = this.from(0, 0);
    const { score, base, value } = next!;
    this.#open = { score, base, value: 0, storedValue: value };
    this.first.others--;
    this.#setFirst(score, base, value);
  }
}
