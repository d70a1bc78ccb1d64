import { constants } from "node:os";
import type { Health } from "../../health.ts";
import { type Db, table } from "./layout.ts";

/** A transaction takes no further call once it has held the event loop for this long. */
const TURN_MS = 10;

const { ENOSPC, EDQUOT, EFBIG, EIO } = constants.errno;
const lackOfRoom = new Map<unknown, string>([
  [ENOSPC, "its disk has no room"],
  [EDQUOT, "its disk quota is used up"],
  [EFBIG, "its file may grow no larger"],
  // LMDB's word for a write that the disk took only part of.
  [EIO, "a write was cut short, as on a full or failing disk"],
]);

/** For whoever keeps changes in memory between the calls of a transaction. */
export interface TransactionHooks {
  beforeCommit(): void;
  committed(): void;
  rolledBack(lackedRoom: boolean): void;
  /** A commit has ended whose callers were not kept waiting for it. */
  resumed(): void;
}

/** Runs in the next transaction, if the call was committed after its caller had been told that no answer came. */
export type Undo<T> = (result: T) => void;

interface Call {
  undo?: Undo<unknown>;
  /** It was part of a commit that found no room. */
  lackedRoom?: boolean;
  work(): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/**
 * Runs all waiting calls in one transaction, which lmdb writes and syncs on a thread of its own, and only then answers
 * them. Nothing stays in memory after a transaction, so one that fails has changed nothing, and may be run again.
 */
export class Committer {
  readonly #waiting: Call[] = [];
  #draining: Promise<void> | undefined;
  #stalled = false;
  #closed = false;

  constructor(
    private readonly db: Db,
    private readonly health: Health,
    private readonly timeoutMs: number,
    private readonly hooks: TransactionHooks,
  ) {}

  run<T>(work: () => T, undo?: Undo<T>): Promise<T> {
    if (this.#closed) return Promise.reject(this.health.unavailable("it is closed"));
    if (this.#stalled) return Promise.reject(this.health.unavailable());
    return new Promise<T>((resolve, reject) => {
      this.#waiting.push({ work, undo, resolve, reject } as Call);
      this.#draining ??= this.#drain();
    });
  }

  /** Finishes the calls that it has accepted. */
  async close(): Promise<void> {
    this.#closed = true;
    await this.#draining;
  }

  async #drain(): Promise<void> {
    while (this.#waiting.length > 0) await this.#commit();
    this.#draining = undefined;
  }

  async #commit(): Promise<void> {
    const calls: Call[] = [];
    const results: unknown[] = [];
    const abandoned: Call[] = [];
    const deadline = setTimeout(() => {
      abandoned.push(...calls.splice(0));
      this.#giveUp(abandoned);
    }, this.timeoutMs);
    try {
      // Only a child transaction is rolled back when its callback throws.
      await this.db.childTransaction(() => {
        const until = performance.now() + TURN_MS;
        while (this.#waiting.length > 0 && performance.now() < until) {
          const call = this.#waiting.shift()!;
          calls.push(call);
          results.push(call.work());
        }
        this.hooks.beforeCommit();
      });
      this.hooks.committed();
      this.health.setUp();
      for (const [index, call] of calls.entries()) call.resolve(results[index]);
      for (const [index, { undo }] of abandoned.entries()) {
        if (undo) this.#waiting.push({ work: () => undo(results[index]), resolve() {}, reject() {} });
      }
    } catch (error) {
      // If the transaction never began, its calls are still waiting, and would be tried for ever.
      await this.#fail(calls.length > 0 ? calls : this.#waiting.splice(0), error as Error);
    } finally {
      clearTimeout(deadline);
      if (this.#stalled) this.#resume();
    }
  }

  async #fail(calls: Call[], error: Error & { commitError?: Promise<never> }): Promise<void> {
    const cause: Error & { code?: unknown } = error.commitError ? await error.commitError.catch((why) => why) : error;
    const lack = lackOfRoom.get(cause.code);
    this.hooks.rolledBack(lack !== undefined);
    if (lack && this.#isIntact()) {
      // The second time, whatever adds data is refused, which may leave room for the rest.
      for (const call of calls) if (call.lackedRoom) call.reject(this.health.full(lack));
      this.#waiting.unshift(...calls.filter((call) => !call.lackedRoom).map((call) => ({ ...call, lackedRoom: true })));
    } else if (error.commitError) {
      this.health.setDown(cause.message);
      for (const call of calls) call.reject(this.health.outcomeUnknown(cause.message));
    } else {
      // The last call threw, and the others are not to blame.
      calls.pop()?.reject(cause);
      this.#waiting.unshift(...calls);
    }
  }

  /** Only a commit's very last write can fail with an unknown outcome, and then LMDB refuses all further use. */
  #isIntact(): boolean {
    try {
      this.db.resetReadTxn();
      return this.db.doesExist([table.format]);
    } catch {
      return false;
    }
  }

  #resume(): void {
    this.#stalled = false;
    this.hooks.resumed();
  }

  #giveUp(running: Call[]): void {
    const reason = `its disk took over ${this.timeoutMs / 1000} s`;
    this.#stalled = true;
    this.health.setDown(reason);
    for (const call of running) call.reject(this.health.outcomeUnknown(reason));
    for (const call of this.#waiting.splice(0)) call.reject(this.health.unavailable());
  }
}
