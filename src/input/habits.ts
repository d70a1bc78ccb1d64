import type { TObject } from "typebox";

// What the usual libraries of other languages write, read as the one thing that it can mean.

interface Shape {
  type?: string | string[];
  enum?: string[];
  properties?: Record<string, Shape>;
  required?: string[];
  items?: Shape;
}

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** Parsed JSON, with each such habit put right. Whatever else is wrong stays, for the schema to refuse. */
export function normalize(schema: Shape, value: unknown): unknown {
  const [type] = [schema.type].flat();
  if (schema.enum && typeof value === "string") return wordOf(schema.enum, value);
  if (type === "array") {
    // Go writes an empty list as null, and Lua as {}.
    if (value === null || (isObject(value) && Object.keys(value).length === 0)) return [];
    return Array.isArray(value) && schema.items ? value.map((item) => normalize(schema.items!, item)) : value;
  }
  if (type !== "object") return value;
  // PHP writes an empty map as [].
  if (Array.isArray(value) && value.length === 0) return {};
  if (!isObject(value)) return value;
  const members = Object.entries(value).flatMap(([name, member]) => {
    const shape = schema.properties && Object.hasOwn(schema.properties, name) ? schema.properties[name]! : {};
    // A struct or class writes null for each field that is not set.
    const isUnset = member === null && !schema.required?.includes(name) && !shape.type?.includes("null");
    return isUnset ? [] : [[name, normalize(shape, member)]];
  });
  return Object.fromEntries(members);
}

/** An enum is written in capitals by Java, and an encoding as `utf-8` by most. */
function wordOf(words: string[], text: string): string {
  const plain = text.toLowerCase().replace("-", "");
  return words.find((word) => word.toLowerCase() === plain) ?? text;
}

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
