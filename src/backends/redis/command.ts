import { Command } from "ioredis";

export type Argument = string | number | Buffer;

/** Below this, copying a buffer costs less than handing it to the socket by itself. */
const COPIED_BYTES = 16_384;
/** The most that the protocol adds to an argument. */
const FRAME_BYTES = 16;
const crlf = 0x0d0a;

/** Copies each small argument once and a large one not at all. ioredis's own makes several copies of each. */
export class LeanCommand extends Command {
  constructor(name: string, args: Argument[]) {
    super(name);
    this.args = args;
  }

  override toWritable(socket: object): Buffer {
    const args = [this.name, ...(this.args as Argument[])].map((arg) => (typeof arg === "number" ? `${arg}` : arg));
    const isCopied = (arg: string | Buffer) => typeof arg === "string" || arg.length < COPIED_BYTES;
    const room = args.reduce(
      (sum, arg) => sum + FRAME_BYTES + (isCopied(arg) ? Buffer.byteLength(arg) : 0),
      FRAME_BYTES,
    );
    const frames = Buffer.allocUnsafe(room);
    let sent = 0;
    let at = writeHeader(frames, "*", args.length, 0);
    for (const arg of args) {
      at = writeHeader(frames, "$", Buffer.byteLength(arg), at);
      if (typeof arg === "string") {
        at += frames.write(arg, at);
      } else if (isCopied(arg)) {
        frames.set(arg, at);
        at += arg.length;
      } else {
        (socket as NodeJS.WritableStream).write(frames.subarray(sent, at));
        (socket as NodeJS.WritableStream).write(arg);
        sent = at;
      }
      at = frames.writeUInt16BE(crlf, at);
    }
    return frames.subarray(sent, at);
  }
}

/** For so few characters a loop is several times quicker than `Buffer.write`. */
function writeHeader(frames: Buffer, mark: string, length: number, at: number): number {
  const digits = `${length}`;
  frames[at] = mark.charCodeAt(0);
  for (let index = 0; index < digits.length; index++) frames[at + 1 + index] = digits.charCodeAt(index);
  return frames.writeUInt16BE(crlf, at + 1 + digits.length);
}
