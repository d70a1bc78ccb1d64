/** Every key and record of the store is a tuple. As keys, whole numbers and a final text sort in their natural order. */
export type Tuple = (number | string | Buffer)[];

// A part opens with one of these tags. A smaller byte is the number itself.
const UINT32 = 0xf0;
const DOUBLE = 0xf1;
const EMPTY_TEXT = 0xf2;
const TEXT = 0xf3;
/** Has no length before it, which would spoil its order. */
const FINAL_TEXT = 0xf4;
const BYTES = 0xf5;

/** Returns where the tuple ends. */
export function writeTuple(tuple: Tuple, target: Buffer, start: number): number {
  let at = start;
  for (let index = 0; index < tuple.length; index++) {
    const part = tuple[index]!;
    if (typeof part === "number") {
      at = writeNumber(part, target, at);
    } else if (typeof part !== "string") {
      target[at] = BYTES;
      at = target.writeUInt32BE(part.length, at + 1);
      target.set(part, at);
      at += part.length;
    } else if (part === "") {
      target[at++] = EMPTY_TEXT;
    } else if (index === tuple.length - 1) {
      target[at++] = FINAL_TEXT;
      at = writeText(part, target, at);
    } else {
      target[at] = TEXT;
      const end = writeText(part, target, at + 5);
      target.writeUInt32BE(end - at - 5, at + 1);
      at = end;
    }
  }
  return at;
}

function writeNumber(value: number, target: Buffer, at: number): number {
  if (value !== value >>> 0) {
    target[at] = DOUBLE;
    return target.writeDoubleBE(value, at + 1);
  }
  if (value >= UINT32) {
    target[at] = UINT32;
    return target.writeUInt32BE(value, at + 1);
  }
  target[at] = value;
  return at + 1;
}

/** Most texts are short names, which a loop writes in less time than a call into Node takes. */
function writeText(text: string, target: Buffer, at: number): number {
  for (let index = 0; index < text.length; index++) {
    const code = text.charCodeAt(index);
    if (code > 0x7f || text.length > 48) return at + target.write(text, at);
    target[at + index] = code;
  }
  return at + text.length;
}

/** Copies what it reads, since lmdb reuses the source. */
export function readTuple(source: Buffer, start: number, end: number): Tuple {
  const tuple: Tuple = [];
  for (let at = start; at < end; ) {
    const tag = source[at++]!;
    if (tag < UINT32) {
      tuple.push(tag);
    } else if (tag === UINT32) {
      tuple.push(source.readUInt32BE(at));
      at += 4;
    } else if (tag === DOUBLE) {
      tuple.push(source.readDoubleBE(at));
      at += 8;
    } else if (tag === EMPTY_TEXT) {
      tuple.push("");
    } else {
      const from = tag === FINAL_TEXT ? at : at + 4;
      at = tag === FINAL_TEXT ? end : from + source.readUInt32BE(at);
      tuple.push(tag === BYTES ? Buffer.from(source.subarray(from, at)) : source.toString("utf8", from, at));
    }
  }
  return tuple;
}

const scratch = Buffer.allocUnsafeSlow(16_384);

/** The bytes hold only until the next call, which is enough: inside a transaction lmdb copies them at once. */
export function encodeTuple(tuple: Tuple): Buffer {
  let mostBytes = 0;
  for (const part of tuple) {
    mostBytes += typeof part === "number" ? 9 : 5 + part.length * (typeof part === "string" ? 3 : 1);
  }
  const target = mostBytes > scratch.length ? Buffer.allocUnsafe(mostBytes) : scratch;
  return target.subarray(0, writeTuple(tuple, target, 0));
}
