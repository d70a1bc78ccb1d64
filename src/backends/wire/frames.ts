const LF = 10;
const CR = 13;
const MAX_LINE_BYTES = 4096;
/** The largest job that beanstalkd can be set to take. */
const MAX_BLOCK_BYTES = 2 ** 30;

/** What a text protocol makes of its frames: a line and, after some lines, a block of bytes. Either may throw. */
export interface ReplyReader<Reply> {
  /** The length of the block that follows this line, if one does. */
  blockBytes(line: string): number | undefined;
  /** The reply that this frame ends, or nothing if more frames belong to it. */
  frame(line: string, block: Buffer | undefined): Reply | undefined;
  /** The reason, if with this reply the server refuses a command, hangs up and runs nothing that follows. */
  finalRefusal?(reply: Reply): string | undefined;
}

/** Cuts a stream into replies, however it is split, looking at each byte once. */
export class Frames<Reply> {
  #line = "";
  /** Being filled, with room for the CRLF that ends it. */
  #block: Buffer | undefined;
  #filled = 0;

  constructor(
    private readonly reader: ReplyReader<Reply>,
    private readonly deliver: (reply: Reply) => void,
  ) {}

  /** Keeps no reference to `bytes`, so the socket may read into it again. Throws if the stream makes no sense. */
  push(bytes: Buffer): void {
    let at = 0;
    while (at < bytes.length) at = this.#block ? this.#readBlock(this.#block, bytes, at) : this.#readLine(bytes, at);
  }

  #readLine(bytes: Buffer, start: number): number {
    let end = start;
    while (end < bytes.length && bytes[end] !== LF) end++;
    this.#line += bytes.toString("latin1", start, end);
    if (this.#line.length > MAX_LINE_BYTES) throw new Error("a line of its reply is too long");
    if (end === bytes.length) return end;
    if (!this.#line.endsWith("\r")) throw new Error("a line of its reply doesn't end in CRLF");
    this.#line = this.#line.slice(0, -1);

    const length = this.reader.blockBytes(this.#line);
    if (length === undefined) this.#endFrame(undefined);
    else if (Number.isInteger(length) && length >= 0 && length <= MAX_BLOCK_BYTES) {
      this.#block = Buffer.allocUnsafe(length + 2);
    } else throw new Error("its reply announces an impossible length");
    return end + 1;
  }

  #readBlock(block: Buffer, bytes: Buffer, start: number): number {
    const copied = bytes.copy(block, this.#filled, start);
    this.#filled += copied;
    if (this.#filled === block.length) {
      const length = block.length - 2;
      if (block[length] !== CR || block[length + 1] !== LF) throw new Error("its reply is longer than it announced");
      this.#endFrame(block.subarray(0, length));
    }
    return start + copied;
  }

  #endFrame(block: Buffer | undefined): void {
    const reply = this.reader.frame(this.#line, block);
    this.#line = "";
    this.#block = undefined;
    this.#filled = 0;
    if (reply !== undefined) this.deliver(reply);
  }
}
