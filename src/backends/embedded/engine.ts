import { EventEmitter } from "node:events";
import type { Stop } from "../backend.ts";
import type { Health } from "../health.ts";
import { Committer, type TransactionHooks } from "./disk/committer.ts";
import { Db } from "./disk/db.ts";
import { Expiry } from "./disk/expiry.ts";
import { table } from "./disk/layout.ts";
import type { Lmdb } from "./disk/lmdb.ts";
import { Room } from "./disk/room.ts";
import { Sequence } from "./disk/sequence.ts";
import { Transactions } from "./disk/transactions.ts";
import { DueQueues } from "./state/due-queues.ts";
import { dueAt } from "./state/header.ts";
import { removeOutcome } from "./state/outcomes.ts";
import { QueueState, type Shared } from "./state/queue-state.ts";

/** Each takes about 6 kB. */
const MOST_KEPT_QUEUES = 2048;

/** Runs the calls of all the queues of a data directory, and keeps the state of those in use in memory. */
export class Engine implements Shared, TransactionHooks {
  readonly db: Db;
  readonly committer: Committer;
  readonly sequence: Sequence;
  readonly expiry: Expiry;
  readonly room: Room;
  readonly dueQueues = new DueQueues();
  /** Tells watchers and followers of committed changes. */
  readonly events = new EventEmitter().setMaxListeners(0);
  /** Replaced and never cleared: V8 links a cleared table to the next, which keeps whole requests from being collected. */
  #states = new Map<string, QueueState>();
  #unsaved = new Set<QueueState>();
  #saved: QueueState[] = [];

  constructor(
    lmdb: Lmdb,
    dir: string,
    readonly health: Health,
    timeoutMs: number,
  ) {
    const db = new Db(lmdb);
    this.db = db;
    this.room = new Room(lmdb, dir);
    this.committer = new Committer(new Transactions(lmdb, db, this.room, dir), health, timeoutMs, this);
    this.sequence = new Sequence(db);
    this.expiry = new Expiry(
      db,
      (work) => this.runAcrossQueues(work),
      (key) => (key[0] === table.outcomes ? removeOutcome(db, key) : db.remove(key)),
    );
    this.expiry.start();
  }

  /** Calls share a queue's state, and so its reads, and within a transaction its writes too. */
  readonly stateOf = (name: string): QueueState => {
    let queue = this.#states.get(name);
    if (!queue) {
      queue = new QueueState(this, name);
      this.#states.set(name, queue);
    }
    this.#unsaved.add(queue);
    return queue;
  };

  /** For work that goes to the queues' stored keys directly. */
  runAcrossQueues<T>(work: () => T): Promise<T> {
    return this.committer.run(() => {
      this.#saveQueues();
      this.#states = new Map();
      return work();
    });
  }

  /** The first call covers whatever happened before the listening began. */
  listen<Detail>(event: string, listener: (detail?: Detail) => void): Stop {
    const first = setImmediate(listener);
    this.events.on(event, listener);
    return () => {
      clearImmediate(first);
      this.events.off(event, listener);
    };
  }

  beforeCommit(): void {
    this.#saveQueues();
  }

  committed(): void {
    for (const { name, header } of this.#saved) this.dueQueues.set(name, dueAt(header));
    this.#saved = [];
  }

  rolledBack(): void {
    this.#states = new Map();
    this.#unsaved = new Set();
    this.#saved = [];
    this.sequence.rolledBack();
  }

  resumed(): void {
    // The late commit may have changed anything, and no caller is left to announce it.
    for (const event of this.events.eventNames()) this.events.emit(event);
  }

  close(): Promise<void> {
    this.expiry.stop();
    return this.committer.close();
  }

  #saveQueues(): void {
    for (const queue of this.#unsaved) {
      queue.save();
      this.#saved.push(queue);
      if (queue.isOutdated) this.#states.delete(queue.name);
    }
    this.#unsaved = new Set();
    if (this.#states.size > MOST_KEPT_QUEUES) this.#states = new Map();
  }
}
