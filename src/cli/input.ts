import { isUtf8 } from "node:buffer";
import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import { exitCodes, Failure } from "./failure.ts";

/** No request is larger, so there is no point in reading on. */
const MAX_INPUT_BYTES = 16 * 2 ** 20;

export interface Line {
  /** From 1, counting blank lines, as an editor does. */
  number: number;
  body: string | Buffer;
}

export function openInput(file: string | undefined): Readable {
  if (file !== undefined) return createReadStream(file);
  if (process.stdin.isTTY) console.error("Reading standard input; end it with Ctrl-D.");
  return process.stdin;
}

async function* chunksOf(input: Readable): AsyncGenerator<Buffer> {
  try {
    yield* input;
  } catch (error) {
    throw error instanceof Failure ? error : new Failure(`Can't read the input: ${(error as Error).message}.`);
  }
}

/** A job's body: the argument, or else the file or standard input. */
export async function readBody(argument: string | undefined, file: string | undefined): Promise<string | Buffer> {
  if (argument !== undefined && file !== undefined) throw new Failure("Give a body or --file, not both.");
  return (
    argument ??
    readWhole(openInput(file), "The input is too large for one job. For a job of each line, use put --lines.")
  );
}

/** A document of settings or jobs, without its BOM. */
export async function readText(file: string | undefined): Promise<string> {
  const bytes = await readWhole(openInput(file), "The input is larger than a request may be, which is 16 MiB.");
  if (!isUtf8(bytes) || bytes.includes(0)) throw new Failure(`${file ?? "The input"} is not UTF-8. Save it as UTF-8.`);
  return new TextDecoder().decode(bytes);
}

async function readWhole(input: Readable, tooLarge: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of chunksOf(input)) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > MAX_INPUT_BYTES) throw new Failure(tooLarge, exitCodes.refused);
  }
  return Buffer.concat(chunks);
}

/**
 * The lines that aren't blank, as many at a time as have arrived, so that a slow pipe's are not held back. Latin-1
 * maps each byte to one character, which keeps a line's bytes whatever its encoding.
 */
export async function* linesOf(input: Readable, onRead: (bytes: number) => void): AsyncGenerator<Line[]> {
  let count = 0;
  let rest = "";

  function numbered(texts: string[]): Line[] {
    const lines: Line[] = [];
    for (const raw of texts) {
      const number = ++count;
      // Any line may start with a BOM, since `cat` joins files.
      const text = raw.replace(/^\xef\xbb\xbf/, "");
      if (text.includes("\0")) {
        throw new Failure(
          `Line ${number} has a NUL byte, so the input is UTF-16 or not text. Save it as UTF-8.`,
          exitCodes.refused,
        );
      }
      if (/[^ \t]/.test(text))
        lines.push({ number, body: /[\x80-\xff]/.test(text) ? Buffer.from(text, "latin1") : text });
    }
    return lines;
  }

  for await (const chunk of chunksOf(input)) {
    onRead(chunk.length);
    // A CR at the very end may be half of a CRLF.
    const texts = (rest + chunk.toString("latin1")).split(/\r\n|\n|\r(?!$)/);
    rest = texts.pop()!;
    yield numbered(texts);
    if (rest.length > MAX_INPUT_BYTES) throw new Failure(`Line ${count + 1} is too long for a job.`, exitCodes.refused);
  }
  yield numbered([rest.replace(/\r$/, "")]);
}
