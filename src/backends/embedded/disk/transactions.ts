import { constants } from "node:os";
import { setImmediate } from "node:timers/promises";
import { ABORT } from "lmdb";
import type { Changes } from "./changes.ts";
import { Journal, readJournal } from "./journal.ts";
import { type Lmdb, table } from "./layout.ts";
import type { Room } from "./room.ts";

/** After a large transaction, this many small ones must pass before the journal is tried again. */
const SMALL_IN_A_ROW = 8;

const { ENOSPC, EDQUOT, EFBIG, EIO } = constants.errno;
const lackOfRoom = new Map<unknown, string>([
  [ENOSPC, "its disk has no room"],
  [EDQUOT, "its disk quota is used up"],
  [EFBIG, "its file may grow no larger"],
  // LMDB's word for a write that the disk took only part of.
  [EIO, "a write was cut short, as on a full or failing disk"],
]);

/** A transaction that didn't fail by its own work. Only with `unknown` may it have been stored. */
export class NotCommitted extends Error {
  constructor(
    readonly outcome: "tryAgain" | "noRoom" | "unknown",
    reason = "",
  ) {
    super(reason);
  }
}

/**
 * Makes transactions durable, one at a time, and never waits for the disk on the event loop.
 *
 * LMDB's commit takes two syncs and a page for every level of its tree. That is cheap only when many jobs share it. So a
 * small transaction is made in a draft, an LMDB transaction that stays open and is never committed, and is stored as
 * one synced write to the journal. LMDB's next commit drops the draft and makes the journal's changes again.
 */
export class Transactions {
  readonly #journal: Journal;
  #dropDraft: (() => Promise<unknown>) | undefined;
  #smallInARow = SMALL_IN_A_ROW;
  #mustCommit: boolean;

  constructor(
    private readonly lmdb: Lmdb,
    private readonly changes: Changes,
    private readonly room: Room,
    dir: string,
  ) {
    this.#journal = new Journal(lmdb, readJournal(dir));
    this.#mustCommit = !this.#journal.isEmpty;
    // Windows has no synced writes, and on macOS they stop in the drive's cache, which LMDB's commit flushes.
    if (room.isPlenty && process.platform === "linux") this.#journal.openForWriting(dir);
  }

  /** Whether some of what was answered lies only in the journal. */
  get hasJournalled(): boolean {
    return !this.#journal.isEmpty;
  }

  /** Makes the next transaction one that LMDB commits, even if it changes nothing. */
  commitNext(): void {
    this.#mustCommit = true;
  }

  /** Resolves to whether the disk was written to. If `work` throws, it has changed nothing. */
  async run(work: () => void): Promise<boolean> {
    const journal = this.#journal;
    const isLight = this.#smallInARow >= SMALL_IN_A_ROW && !this.#mustCommit;
    // What is in the journal has been promised, so LMDB must be sure to have room for it.
    const useJournal = isLight && journal.isWritable && journal.hasRoom && this.room.isPlenty;
    this.changes.clear();
    try {
      const wrote = await (useJournal ? this.#runInDraft(work) : this.#runAndCommit(work));
      this.room.transactionEnded();
      return wrote;
    } catch (error) {
      await this.#endDraft();
      throw error;
    } finally {
      this.#smallInARow = this.changes.areTooMany ? 0 : this.#smallInARow + 1;
    }
  }

  async close(): Promise<void> {
    await this.#endDraft();
    this.#journal.close();
  }

  async #runInDraft(work: () => void): Promise<boolean> {
    if (!this.#dropDraft) this.#beginDraft();
    work();
    if (this.changes.areTooMany) throw new NotCommitted("tryAgain");
    if (this.changes.areNone) {
      // A draft holds LMDB's lock for writing, which a backup needs for a moment.
      if (this.#journal.isEmpty) await this.#endDraft();
      // A caller that goes from slice to slice must let other requests pass.
      await setImmediate();
      return false;
    }
    await this.#journal.append(this.changes.written()).catch((error: Error) => {
      // The entry may be on the disk all the same, until a commit makes it void.
      this.commitNext();
      throw new NotCommitted("unknown", error.message);
    });
    return true;
  }

  #beginDraft(): void {
    let end: (outcome: unknown) => void;
    const ended = this.lmdb.transactionSync(() => new Promise((resolve) => (end = resolve)));
    this.#dropDraft = () => {
      end(ABORT);
      return ended;
    };
    this.#journal.redo();
  }

  async #endDraft(): Promise<void> {
    await this.#dropDraft?.();
    this.#dropDraft = undefined;
  }

  async #runAndCommit(work: () => void): Promise<boolean> {
    const { lmdb } = this;
    const mustCommit = this.#mustCommit || this.hasJournalled;
    await this.#endDraft();
    try {
      // Only a child transaction is rolled back when its callback throws.
      await lmdb.childTransaction(() => {
        if (mustCommit) this.#journal.moveToLmdb();
        work();
      });
    } catch (error) {
      const { commitError } = error as { commitError?: Promise<never> };
      throw commitError ? await commitError.catch((cause) => this.#explain(cause)) : error;
    }
    if (mustCommit) this.#mustCommit = false;
    this.#journal.clear();
    return mustCommit || !this.changes.areNone;
  }

  #explain(cause: Error & { code?: unknown }): NotCommitted {
    const lack = lackOfRoom.get(cause.code);
    if (!lack || !this.#isIntact()) return new NotCommitted("unknown", cause.message);
    return new NotCommitted(this.room.ranOut() ? "tryAgain" : "noRoom", lack);
  }

  /** Only a commit's very last write can fail with an unknown outcome, and then LMDB refuses all further use. */
  #isIntact(): boolean {
    try {
      this.lmdb.resetReadTxn();
      return this.lmdb.doesExist([table.format]);
    } catch {
      return false;
    }
  }
}
