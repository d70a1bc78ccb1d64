import type { Readable } from "node:stream";
import { exitCodes, Failure } from "./failure.ts";
import { chunksOf, MAX_INPUT_BYTES } from "./input.ts";

export interface Line {
  /** From 1, counting blank lines, as an editor does. */
  number: number;
  body: string | Buffer;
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
