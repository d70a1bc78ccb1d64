import { MAX_DUE_QUEUES } from "../../store.ts";
import type { Db } from "../disk/db.ts";
import { SLICE } from "../disk/layout.ts";
import { dueAt, headersAfter } from "./header.ts";

/**
 * When each queue next has something due. Every header holds that time, so this index lives in memory, where a reserve
 * and its acknowledgement change it without dirtying a page. It is filled from the headers after a start.
 */
export class DueQueues {
  readonly #times = new Map<string, number>();
  /** Nothing is due before this. */
  #soonest = Infinity;
  /** The headers up to this name have been read, or all of them. */
  #loadedUpTo: string | undefined = "";

  get isLoaded(): boolean {
    return this.#loadedUpTo === undefined;
  }

  loadSlice(db: Db): void {
    if (this.#loadedUpTo === undefined) return;
    let left = SLICE;
    for (const [name, header] of headersAfter(db, this.#loadedUpTo)) {
      this.set(name, Math.min(dueAt(header), this.#times.get(name) ?? Infinity));
      this.#loadedUpTo = name;
      if (--left === 0) return;
    }
    this.#loadedUpTo = undefined;
  }

  set(name: string, time: number): void {
    if (time === Infinity) this.#times.delete(name);
    else this.#times.set(name, time);
    this.#soonest = Math.min(this.#soonest, time);
  }

  dueBy(now: number): string[] {
    if (this.#soonest > now) return [];
    const names: string[] = [];
    this.#soonest = Infinity;
    for (const [name, time] of this.#times) {
      if (time <= now && names.length < MAX_DUE_QUEUES) names.push(name);
      this.#soonest = Math.min(this.#soonest, time);
    }
    return names;
  }
}
