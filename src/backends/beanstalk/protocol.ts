import { randomBytes } from "node:crypto";
import type { ReplyReader } from "../wire/frames.ts";

export const maxUint32 = 2 ** 32 - 1;

export const tubeName = {
  pattern: /^[A-Za-z0-9_.+/;$()][A-Za-z0-9_.+/;$()-]{0,199}$/,
  rule: "1 to 200 of A-Z a-z 0-9 _ . + / ; $ ( ) -, not starting with -",
};

/** For the empty jobs that the gateway puts for its own ends. No listing shows such a tube. */
export const newOwnTube = (): string => `jobgate-bell-${randomBytes(8).toString("hex")}`;
export const isOwnTube = (tube: string): boolean => /^jobgate-bell-[0-9a-f]{16}$/.test(tube);
export const EMPTY_PUT = "put 0 0 60 0\r\n\r\n";

/** Only as the server writes it, so that a job has one id. */
export const isJobId = (text: string): boolean => /^[1-9]\d{0,18}$/.test(text);

export const isPriority = (value: number): boolean => Number.isInteger(value) && value >= 0 && value <= maxUint32;

/** The protocol counts in whole seconds. */
export const secondsOf = (ms: number): number => Math.min(ms > 0 ? Math.ceil(ms / 1000) : 0, maxUint32);

export interface Reply {
  word: string;
  /** What follows the word, such as a job's id. */
  value: string;
  body: Buffer;
}

const noBody = Buffer.alloc(0);
const announcesBlock = /^(?:RESERVED \d+|FOUND \d+|OK) (\d+)$/;

export const replyReader: ReplyReader<Reply> = {
  blockBytes(line) {
    const match = announcesBlock.exec(line);
    return match ? Number(match[1]) : undefined;
  },

  frame(line, block) {
    const space = line.indexOf(" ");
    const word = space < 0 ? line : line.slice(0, space);
    // After either, the server may be running a job's body as commands.
    if (word === "BAD_FORMAT" || word === "EXPECTED_CRLF") throw new Error(`it answered ${word}`);
    if (block) return { word, value: line.slice(space + 1, line.lastIndexOf(" ")), body: block };
    if (word === "RESERVED" || word === "FOUND" || word === "OK") throw new Error(`its ${word} has no length`);
    return { word, value: space < 0 ? "" : line.slice(space + 1), body: noBody };
  },
};
