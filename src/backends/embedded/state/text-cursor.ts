// A cursor for keys that end in two texts. Its lengths are bounded so that any cursor fits in a key.
import type { Key } from "../disk/tuple.ts";

export const formatTextCursor = (texts: Key): string =>
  texts.map((text) => Buffer.from(text as string).toString("base64url")).join(".");

/** Gives nothing for text that isn't such a cursor. */
export function parseTextCursor(cursor: string): string[] | undefined {
  if (!/^[\w-]{0,300}\.[\w-]{0,700}$/.test(cursor)) return undefined;
  const texts = cursor.split(".").map((text) => Buffer.from(text, "base64url").toString());
  // A zero takes two bytes of a key, and a byte that isn't UTF-8 three.
  return formatTextCursor(texts) === cursor ? texts : undefined;
}
