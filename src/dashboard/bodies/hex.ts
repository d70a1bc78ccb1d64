const hex = (value: number, digits: number) => value.toString(16).padStart(digits, "0");

/** Each line has an offset, the bytes, and those of them that are printable ASCII. */
export function* hexLines(bytes: Uint8Array, perLine: number): Generator<string> {
  for (let at = 0; at < bytes.length; at += perLine) {
    const line = [...bytes.subarray(at, at + perLine)];
    const digits = line.map((byte) => hex(byte, 2)).join(" ");
    const letters = line.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : ".")).join("");
    yield `${hex(at, 4)}  ${digits.padEnd(perLine * 3)} ${letters}\n`;
  }
}
