import { EventEmitter } from "node:events";
import type { Rules } from "../backend.ts";
import type { Health } from "../health.ts";
import { Committer, type Keeper } from "./committer.ts";
import { Expiry } from "./expiry.ts";
import { type Db, storeTable } from "./layout.ts";
import { Ledger } from "./ledger.ts";
import { Room } from "./room.ts";

/** What all the queues of a data directory share. */
export class Store implements Keeper {
  readonly committer: Committer;
  readonly expiry: Expiry;
  readonly room: Room;
  /** Tells watchers and followers of committed changes. */
  readonly events = new EventEmitter().setMaxListeners(0);
  #ledger: Ledger | undefined;
  #lastSeq: number;

  constructor(
    readonly db: Db,
    dir: string,
    readonly health: Health,
    timeoutMs: number,
  ) {
    this.committer = new Committer(db, health, timeoutMs, this);
    this.expiry = new Expiry(db, (work) => this.runAcrossQueues(work));
    this.room = new Room(db, dir);
    // The clock keeps a restored backup, or a new directory, from repeating the ids given out since.
    this.#lastSeq = Math.max((db.get([storeTable.sequence])?.[0] ?? 0) as number, Date.now() * 1000);
  }

  /** Calls that follow each other on one queue share a ledger, and so its reads and writes. */
  ledgerOf(name: string, rules: Rules): Ledger {
    if (this.#ledger?.name !== name || this.#ledger.rules !== rules) this.flush();
    this.#ledger ??= new Ledger(this, name, rules);
    return this.#ledger;
  }

  /** For work that goes to the stored keys without a ledger. */
  runAcrossQueues<T>(work: () => T): Promise<T> {
    return this.committer.run(() => {
      this.flush();
      return work();
    });
  }

  flush(): void {
    this.#ledger?.close();
    this.discard();
  }

  discard(): void {
    this.#ledger = undefined;
  }

  resumed(): void {
    // The late commit may have changed anything, and no caller is left to announce it.
    for (const event of this.events.eventNames()) this.events.emit(event);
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
