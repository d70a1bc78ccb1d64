import { isUtf8 } from "node:buffer";

const SMALL_BYTES = 1024;
/** JSON writes each of these as six characters. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it looks for.
const CONTROL = /[\0-\x07\x0b\x0e-\x1f]/;
const MAX_CONTROL_SHARE = 1 / 5;

/** A body as a JSON string. Bytes that are UTF-8 only by chance, such as zeros, go as base64, which is far shorter. */
export function encodeBody(bytes: Buffer): { body: string; encoding: "utf8" | "base64" } {
  if (isUtf8(bytes)) {
    const body = bytes.toString();
    if (bytes.length <= SMALL_BYTES || !CONTROL.test(body) || !isFullOfControls(bytes))
      return { body, encoding: "utf8" };
  }
  return { body: bytes.toString("base64"), encoding: "base64" };
}

function isFullOfControls(bytes: Buffer): boolean {
  let allowed = bytes.length * MAX_CONTROL_SHARE;
  for (let at = 0; at < bytes.length && allowed >= 0; at++) {
    const byte = bytes[at]!;
    if (byte < 8 || byte === 11 || (byte > 13 && byte < 32)) allowed--;
  }
  return allowed < 0;
}
