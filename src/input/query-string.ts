import type { TObject } from "typebox";

// The values of a query string, as the usual libraries of other languages write them.

const readNumber = (text: unknown): unknown =>
  typeof text === "string" && /^-?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : text;

/** Python and C# write `True`, and PHP `1`. */
function readBoolean(text: unknown): unknown {
  return typeof text === "string" && /^(true|false|1|0)$/i.test(text) ? /^[t1]/i.test(text) : text;
}

// Ajv's own coercion reads " " as 0, and lets "Infinity" past every bound.
const readers: Record<string, (text: unknown) => unknown> = {
  number: readNumber,
  integer: readNumber,
  boolean: readBoolean,
  // No item of a list has a comma, and some libraries join them with one.
  array: (text) => [text].flat().flatMap((item) => (typeof item === "string" ? item.split(",") : item)),
};

/** Gives a function that converts the texts of a query string, in place, to the types that the schema has. */
export function textReader(schema: TObject): (texts: Record<string, unknown>) => void {
  const members = Object.entries(schema.properties as Record<string, { type: string }>);
  const readerOf = new Map(members.map(([name, { type }]) => [name, readers[type]]));
  const lists = members.filter(([, { type }]) => type === "array").map(([name]) => name);
  return (texts) => {
    for (const name of lists) gatherList(texts, name);
    for (const name in texts) {
      const read = readerOf.get(name);
      if (read) texts[name] = read(texts[name]);
    }
  };
}

/** axios and Rails write a list as `queue[]=a`, and PHP as `queue[0]=a`. */
function gatherList(texts: Record<string, unknown>, list: string): void {
  for (const name in texts) {
    if (!name.startsWith(list) || !/^\[\d*\]$/.test(name.slice(list.length))) continue;
    texts[list] = [texts[list] ?? [], texts[name]].flat();
    delete texts[name];
  }
}
