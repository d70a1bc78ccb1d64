import type { Db } from "./db.ts";
import { table } from "./layout.ts";

/** How far ahead the stored number runs, which spares nearly every put a page. */
const LEAD = 100_000;

/** One rising count for the whole store. It gives jobs their ids and their order, and bulk operations their marks. */
export class Sequence {
  #last = 0;
  /** Up to here, no later start gives out a number again. */
  #stored = 0;

  constructor(private readonly db: Db) {}

  /** It is first read inside a transaction, since the stored number may lie in the journal. */
  get last(): number {
    // The clock keeps a restored backup, or a new directory, from repeating the ids given out since.
    this.#last ||= Math.max((this.db.get([table.sequence])?.[0] ?? 0) as number, Date.now() * 1000);
    return this.#last;
  }

  next(): number {
    this.#last = this.last + 1;
    if (this.#last > this.#stored) {
      this.#stored = this.#last + LEAD;
      this.db.put([table.sequence], [this.#stored]);
    }
    return this.#last;
  }

  /** The transaction has failed, and may have been the one that stored the number. */
  rolledBack(): void {
    this.#stored = 0;
  }
}
