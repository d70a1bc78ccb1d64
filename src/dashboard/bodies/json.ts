import { withoutBom } from "../../client/bodies.ts";

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"(\s*:)?|\{\s*\}|\[\s*\]|[{}[\],]|[^\s"{}[\],]+/g;

/** Without a limit, a body of nothing but brackets would grow with the square of its size. */
const MAX_INDENT = 32;

export interface Piece {
  text: string;
  kind?: "name" | "string" | "literal";
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(withoutBom(text));
    return true;
  } catch {
    return false;
  }
}

/** Lays out valid JSON token by token. Parsing it would round large numbers, reorder names and drop repeated ones. */
export function* layOut(json: string): Generator<Piece> {
  let depth = 0;
  const newLine = (change: number) => {
    depth += change;
    return `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  };
  for (const [token, colon] of withoutBom(json).matchAll(TOKEN)) {
    if (colon) yield* [{ text: token.slice(0, -colon.length), kind: "name" }, { text: ": " }] as const;
    else if (token.startsWith('"')) yield { text: token, kind: "string" };
    else if (token === "{" || token === "[") yield { text: token + newLine(1) };
    else if (token === "}" || token === "]") yield { text: newLine(-1) + token };
    else if (token === ",") yield { text: token + newLine(0) };
    else if (/^[{[]/.test(token)) yield { text: token.replace(/\s+/, "") };
    else yield { text: token, kind: "literal" };
  }
}

/** For a body that was typed. */
export const contentTypeOf = (text: string) => (isJson(text) ? "application/json" : "text/plain; charset=utf-8");
