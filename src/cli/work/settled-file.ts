import { randomUUID } from "node:crypto";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

// The gateway refuses a worker in the same words whether its job was lost or its program has settled it. So a program
// that settles its job says so, by creating the file that JOB_SETTLED_FILE names.

/** The worker's side, for one run. */
export class SettledFile {
  readonly path = join(tmpdir(), `jobgate-settled-${randomUUID()}`);
  #wasCreated = false;

  get wasCreated(): boolean {
    return this.#wasCreated || existsSync(this.path);
  }

  /** Remembers whether it was there. */
  remove(): void {
    this.#wasCreated = this.wasCreated;
    if (this.#wasCreated) rmSync(this.path, { force: true });
  }
}

/** The program's side: runs `settle`, and tells the worker if the receipt is that of the program's own job. */
export async function settleAndTellWorker(receipt: string, settle: () => Promise<void>): Promise<void> {
  const { JOB_RECEIPT, JOB_SETTLED_FILE: path } = process.env;
  if (!path || receipt !== JOB_RECEIPT || existsSync(path)) return settle();
  // Beforehand, since the worker's next renewal may be refused before the answer is back here.
  try {
    writeFileSync(path, "", { flag: "wx" });
  } catch {
    // In a container with a file system of its own, the job is settled all the same.
  }
  try {
    await settle();
  } catch (error) {
    rmSync(path, { force: true });
    throw error;
  }
}
