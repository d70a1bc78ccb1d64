import { randomUUID } from "node:crypto";
import { closeSync, openSync, unlinkSync, writeSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { exitCodes, Failure } from "../failure.ts";

/**
 * The descriptor of a nameless file that holds the body, for a program's standard input. Through a pipe, a program
 * whose worker is killed would read part of the body and take it for the whole.
 */
export function openBodyFile(body: Uint8Array): number {
  const path = join(tmpdir(), `jobgate-${randomUUID()}`);
  let file: number | undefined;
  try {
    file = openSync(path, "wx+", 0o600);
    unlinkSync(path);
    // A write at a position leaves the descriptor at the start.
    for (let at = 0; at < body.length; ) at += writeSync(file, body, at, body.length - at, at);
    return file;
  } catch (error) {
    if (file !== undefined) closeSync(file);
    const { code } = error as NodeJS.ErrnoException;
    throw new Failure(
      `Can't write a job's body in ${tmpdir()} (${code}). Set TMPDIR to a writable directory with room.`,
      exitCodes.cannotRun,
    );
  }
}
