/** Every value of the store is a tuple. */
export type Tuple = (number | string | Buffer)[];
/** Keys sort part by part. Their numbers are whole and not negative. */
export type Key = (number | string | typeof LAST)[];
/** Sorts behind every other part of a key, and so ends a range. */
export const LAST = null;

// A part starts with one of these tags. A smaller byte is the number itself.
const UINT32 = 0xf0;
const DOUBLE = 0xf1;
const EMPTY_TEXT = 0xf2;
const TEXT = 0xf3;
/** Runs to the end of the tuple. Only format 1 has it. */
const FINAL_TEXT = 0xf4;
const BYTES = 0xf5;
/** Ends in a zero byte, since a length before it would spoil its order. */
const KEY_TEXT = 0xf6;
const LAST_PART = 0xfe;
/** Follows a zero byte that belongs to a key's text. */
const ESCAPE = 0xff;

/** A tag and a length. */
export const PREFIX_BYTES = 5;
export const MOST_NUMBER_BYTES = 9;

export function mostBytes(part: Tuple[number]): number {
  if (typeof part === "number") return MOST_NUMBER_BYTES;
  return PREFIX_BYTES + (typeof part === "string" ? 3 * part.length : part.length);
}

export function mostTupleBytes(tuple: Tuple): number {
  let bytes = 0;
  for (let index = 0; index < tuple.length; index++) bytes += mostBytes(tuple[index]!);
  return bytes;
}

/** A buffer with the view that moves its numbers, which is several times as fast as its own methods. */
type Viewed = Buffer & { dataView?: DataView };

function viewOf(buffer: Viewed): DataView {
  // lmdb keeps the view of each of its buffers under this name, and varies the `length` of some.
  buffer.dataView ??= new DataView(buffer.buffer, buffer.byteOffset, buffer.byteLength);
  return buffer.dataView;
}

export class TupleWriter {
  readonly #view: DataView;

  constructor(
    private readonly target: Buffer,
    public at = 0,
  ) {
    this.#view = viewOf(target);
  }

  tuple(tuple: Tuple): this {
    for (let index = 0; index < tuple.length; index++) {
      const part = tuple[index]!;
      if (typeof part === "number") this.number(part);
      else if (typeof part === "string") this.text(part);
      else this.bytes(part);
    }
    return this;
  }

  key(key: Key): this {
    for (let index = 0; index < key.length; index++) {
      const part = key[index];
      if (typeof part === "number") this.number(part);
      else if (typeof part === "string") this.#keyText(part);
      else this.target[this.at++] = LAST_PART;
    }
    return this;
  }

  number(value: number): void {
    const { target, at } = this;
    if (value !== value >>> 0) {
      target[at] = DOUBLE;
      this.#view.setFloat64(at + 1, value);
      this.at += 9;
    } else if (value >= UINT32) {
      target[at] = UINT32;
      this.#view.setUint32(at + 1, value);
      this.at += 5;
    } else {
      target[this.at++] = value;
    }
  }

  text(text: string): void {
    if (text === "") {
      this.target[this.at++] = EMPTY_TEXT;
      return;
    }
    const start = this.open(TEXT);
    this.#utf8(text);
    this.close(start);
  }

  bytes(bytes: Buffer): void {
    const start = this.open();
    this.target.set(bytes, start);
    this.at += bytes.length;
    this.close(start);
  }

  /** What is written from here until `close` becomes one part, which a reader can skip. */
  open(tag = BYTES): number {
    this.target[this.at] = tag;
    this.at += PREFIX_BYTES;
    return this.at;
  }

  close(start: number): void {
    this.#view.setUint32(start - 4, this.at - start);
  }

  /** Adds parts that are already written. */
  copy(source: Buffer, start: number, end: number): void {
    this.at += source.copy(this.target, this.at, start, end);
  }

  written(): Buffer {
    return this.target.subarray(0, this.at);
  }

  #keyText(text: string): void {
    this.target[this.at++] = KEY_TEXT;
    let start = 0;
    for (let zero = text.indexOf("\0"); zero >= 0; zero = text.indexOf("\0", start)) {
      this.#utf8(text.slice(start, zero + 1));
      this.target[this.at++] = ESCAPE;
      start = zero + 1;
    }
    this.#utf8(text.slice(start));
    this.target[this.at++] = 0;
  }

  /** Most texts are short names, which a loop writes in less time than a call into Node takes. */
  #utf8(text: string): void {
    const { target, at } = this;
    let index = 0;
    for (const length = Math.min(text.length, 48); index < length; index++) {
      const code = text.charCodeAt(index);
      if (code > 0x7f) break;
      target[at + index] = code;
    }
    this.at += index === text.length ? index : target.write(text, at);
  }
}

export class TupleReader {
  readonly #view: DataView;

  constructor(
    private readonly source: Buffer,
    public at = 0,
  ) {
    this.#view = viewOf(source);
  }

  /** Copies what it reads, since lmdb reuses the source. */
  tuple(end: number): Tuple {
    const tuple: Tuple = [];
    while (this.at < end) {
      const tag = this.source[this.at];
      if (tag === FINAL_TEXT) return [...tuple, this.source.toString("utf8", this.at + 1, end)];
      tuple.push(this.isAtNumber ? this.number() : tag === BYTES ? Buffer.from(this.bytes()) : this.text());
    }
    return tuple;
  }

  key(end: number): Key {
    const key: Key = [];
    while (this.at < end) key.push(this.isAtNumber ? this.number() : this.#keyText(end));
    return key;
  }

  get isAtNumber(): boolean {
    return this.source[this.at]! <= DOUBLE;
  }

  number(): number {
    const tag = this.source[this.at++]!;
    if (tag < UINT32) return tag;
    const { at } = this;
    this.at += tag === UINT32 ? 4 : 8;
    return tag === UINT32 ? this.#view.getUint32(at) : this.#view.getFloat64(at);
  }

  text(): string {
    if (this.source[this.at] !== EMPTY_TEXT) return this.source.toString("utf8", this.skip(), this.at);
    this.at++;
    return "";
  }

  /** A view of the source. */
  bytes(): Buffer {
    return this.source.subarray(this.skip(), this.at);
  }

  /** Passes over a text or bytes, and returns where its content starts. */
  skip(): number {
    const start = this.at + PREFIX_BYTES;
    this.at = start + this.#view.getUint32(start - 4);
    return start;
  }

  #keyText(end: number): string {
    const { source } = this;
    for (let text = ""; ; text += "\0") {
      // The first byte is the tag, or the escape that follows a zero.
      const start = ++this.at;
      while (source[this.at] !== 0) this.at++;
      text += source.toString("utf8", start, this.at++);
      if (this.at === end || source[this.at] !== ESCAPE) return text;
    }
  }
}

const scratch = Buffer.allocUnsafeSlow(65_536);

/** What it writes holds only until the next one is made, which is enough: in a transaction lmdb copies it at once. */
export const writerFor = (bytes: number): TupleWriter =>
  new TupleWriter(bytes > scratch.length ? Buffer.allocUnsafe(bytes) : scratch);

export const encodeTuple = (tuple: Tuple): Buffer => writerFor(mostTupleBytes(tuple)).tuple(tuple).written();

export function decodeTuple(bytes: Uint8Array): Tuple {
  // lmdb may hand over a value of 16 MiB or more as a plain view of its map.
  const buffer = Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return new TupleReader(buffer).tuple(bytes.length);
}
