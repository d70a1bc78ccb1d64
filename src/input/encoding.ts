import { invalid } from "../errors/problem.ts";

/** The bytes that a string of JSON stands for. `Buffer.from` skips or replaces what it can't read, and says nothing. */
export function decode(text: string, encoding: "utf8" | "base64" = "utf8", what: string): Buffer {
  const bytes = Buffer.from(text, encoding);
  if (encoding === "utf8" && !text.isWellFormed()) {
    throw invalid(`${what} holds half of a surrogate pair, which has no UTF-8. Send such bytes as base64.`);
  }
  if (encoding === "base64" && !isBase64Of(bytes, text)) {
    throw invalid(`${what} is not base64. Use A-Z a-z 0-9 + / and = at the end.`);
  }
  return bytes;
}

/** Ruby and Python break base64 into lines, and some libraries use the alphabet for URLs. */
function isBase64Of(bytes: Buffer, text: string): boolean {
  const given = text.replace(/\r?\n/g, "").replace(/={1,2}$/, "");
  return given === bytes.toString("base64").replace(/=+$/, "") || given === bytes.toString("base64url");
}
