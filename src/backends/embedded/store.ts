import { EventEmitter } from "node:events";
import type { Health } from "../health.ts";
import { Committer } from "./committer.ts";
import { Expiry } from "./expiry.ts";
import { type Db, storeTable } from "./layout.ts";

/** What all the queues of a data directory share. */
export class Store {
  readonly committer: Committer;
  readonly expiry: Expiry;
  /** Tells watchers and followers of committed changes. */
  readonly news = new EventEmitter().setMaxListeners(0);
  #lastSeq: number;

  constructor(
    readonly db: Db,
    readonly dir: string,
    readonly health: Health,
    timeoutMs: number,
  ) {
    this.committer = new Committer(db, health, timeoutMs, () => {
      // The late commit may have changed anything, and no caller is left to announce it.
      for (const event of this.news.eventNames()) this.news.emit(event);
    });
    this.expiry = new Expiry(db, this.committer);
    // The clock keeps a restored backup, or a new directory, from repeating the ids given out since.
    this.#lastSeq = Math.max((db.get([storeTable.sequence])?.[0] ?? 0) as number, Date.now() * 1000);
  }

  nextSeq(): number {
    return ++this.#lastSeq;
  }

  saveSequence(): void {
    this.db.put([storeTable.sequence], [this.#lastSeq]);
  }

  close(): Promise<void> {
    this.expiry.stop();
    return this.committer.close();
  }
}
