import { randomBytes } from "node:crypto";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { FILE_MODE } from "./lmdb.ts";

const MOST_BYTES = 4 * 2 ** 20;
const RETRY_MS = 10_000;

/** A file that holds some of the disk back, for when a quota or another program leaves no room even to remove a job. */
export class Spare {
  readonly #file: string;
  #isHeld: boolean;
  #triedAt = -Infinity;

  constructor(dir: string) {
    this.#file = join(dir, "jobs.spare");
    this.#isHeld = existsSync(this.#file);
  }

  /** Returns whether it is held, after an attempt to take it if the last was a while ago. */
  hold(bytes: number): boolean {
    if (this.#isHeld || performance.now() - this.#triedAt < RETRY_MS) return this.#isHeld;
    this.#triedAt = performance.now();
    try {
      // A file system that compresses would give zeros no room.
      writeFileSync(this.#file, randomBytes(Math.min(bytes, MOST_BYTES)), { mode: FILE_MODE });
      this.#isHeld = true;
    } catch {
      rmSync(this.#file, { force: true });
    }
    return this.#isHeld;
  }

  /** Returns whether that made any room. */
  release(): boolean {
    if (!this.#isHeld) return false;
    rmSync(this.#file, { force: true });
    this.#isHeld = false;
    this.#triedAt = performance.now();
    return true;
  }
}
