import { createWriteStream } from "node:fs";
import type { Socket } from "node:net";
import type { Writable } from "node:stream";

/** More than a pipe holds, even one that its program has enlarged. */
const PIPE_BYTES = 2 ** 20;

/** The worker's own standard output or error, as a stream whose reader can be slow without stopping the renewals. */
export function unblocked(stream: NodeJS.WriteStream & { fd: number }): Writable {
  if (!stream.isTTY) return stream;
  // Node writes to a terminal synchronously, and Ctrl-S holds a terminal for any length of time.
  return createWriteStream("", { fd: stream.fd, autoClose: false }).on("error", () => {});
}

/** Resolves when the reader of `stream` is not far behind, or has gone. */
export async function caughtUp(stream: Writable): Promise<void> {
  if (stream.writableLength > stream.writableHighWaterMark) await new Promise((resolve) => stream.write("", resolve));
}

/** One output of a program, passed on at the pace of its reader: as in a pipeline, a slow one holds the program up. */
export class Output {
  /** Resolves when the program, and every child that shares this output, has closed it. */
  readonly closed: Promise<void>;
  #onData: ((chunk: Buffer) => void) | undefined;
  #unpacedBytes = 0;

  constructor(
    private readonly source: Socket,
    destination: Writable,
    onData: (chunk: Buffer) => void,
  ) {
    this.#onData = onData;
    this.closed = new Promise((resolve) => source.on("error", () => {}).on("close", () => resolve()));
    source.on("data", (chunk: Buffer) => {
      this.#onData?.(chunk);
      this.#unpacedBytes -= chunk.length;
      if (this.#unpacedBytes < 0) source.pause();
      destination.write(chunk, () => source.resume());
    });
  }

  /** Takes what an ended program has left in the pipe, without waiting for the reader. */
  readRest(): void {
    this.#unpacedBytes = this.source.readableLength + PIPE_BYTES;
    this.source.resume();
  }

  /** What the program's children write from now on is still passed on, but is no part of the job. */
  detach(): void {
    this.#onData = undefined;
  }

  close(): void {
    this.source.destroy();
  }
}
