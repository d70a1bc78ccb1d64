import { execFileSync } from "node:child_process";
import { constants, mkdtempSync, openSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { exitCodes, Failure } from "../failure.ts";

/** The descriptors of its two ends. */
export interface Pipe {
  reading: number;
  writing: number;
}

/** Making them takes a process, so they are made several at a time. */
const BATCH_SIZE = 32;

/**
 * Real pipes, for a program's output. What Node calls a pipe is a socket, which a program can't open again as
 * /dev/stdout or /dev/stderr. Node has no call that makes a real one, so these are named pipes without their names.
 */
export class Pipes {
  readonly #unused = makePipes();

  take(): Pipe {
    if (this.#unused.length === 0) this.#unused.push(...makePipes());
    return this.#unused.pop()!;
  }
}

function makePipes(): Pipe[] {
  let dir: string | undefined;
  try {
    dir = mkdtempSync(join(tmpdir(), "jobgate-"));
    const paths = Array.from({ length: BATCH_SIZE }, (_, index) => join(dir!, String(index)));
    // The worker's PATH may hold no more than its program.
    execFileSync("mkfifo", paths, { stdio: "ignore", env: { PATH: `/usr/bin:/bin:${process.env.PATH}` } });
    // Opening the writing end blocks until there is a reader, and so would the reading end without O_NONBLOCK.
    return paths.map((path) => ({
      reading: openSync(path, constants.O_RDONLY | constants.O_NONBLOCK),
      writing: openSync(path, constants.O_WRONLY),
    }));
  } catch (error) {
    const cause = (error as NodeJS.ErrnoException).code ?? "mkfifo failed";
    const advice = "Set TMPDIR to a writable directory, and have mkfifo on the PATH.";
    throw new Failure(`Can't make pipes in ${tmpdir()} (${cause}). ${advice}`, exitCodes.cannotRun);
  } finally {
    if (dir) rmSync(dir, { recursive: true });
  }
}
