import { type Db, table, under } from "./layout.ts";

const TENTH_MS = 100;

/** How many of a queue's ready jobs became ready in each tenth of a second. */
export class Ages {
  readonly #changes = new Map<number, number>();

  constructor(
    private readonly db: Db,
    private readonly queue: string,
  ) {}

  count(readyAt: number, by: 1 | -1): void {
    const tenth = Math.floor(readyAt / TENTH_MS);
    this.#changes.set(tenth, (this.#changes.get(tenth) ?? 0) + by);
  }

  oldestMs(now: number): number {
    this.flush();
    const [key] = this.db.getKeys({ ...under([this.queue, table.ages]), limit: 1 });
    return key ? Math.max(now - key[2] * TENTH_MS, 0) : 0;
  }

  flush(): void {
    for (const [tenth, change] of this.#changes) {
      const key = [this.queue, table.ages, tenth];
      const count = ((this.db.get(key)?.[0] ?? 0) as number) + change;
      if (count === 0) this.db.remove(key);
      else this.db.put(key, [count]);
    }
    this.#changes.clear();
  }
}
