import { invalid } from "./error.ts";

export type Query = Record<string, unknown>;

/** A tag for paths: percent-encodes each name, and refuses those that would make it the path of something else. */
export function path(parts: TemplateStringsArray, ...names: string[]): string {
  return parts.reduce((joined, part, at) => {
    const name = names[at - 1];
    if (/^\.{0,2}$/.test(name ?? "")) throw invalid(`"${name}" can't be a name or an id.`);
    return joined + encodeURIComponent(name!) + part;
  });
}

/** An array repeats its parameter, and `{meta: {type: "a"}}` becomes `meta.type=a`. */
export function queryString(query: Query = {}): string {
  const search = new URLSearchParams();
  function add(name: string, value: unknown): void {
    if (Array.isArray(value)) for (const item of value) add(name, item);
    else if (value instanceof Date) search.append(name, value.toJSON());
    else if (typeof value === "object" && value !== null) {
      for (const [part, item] of Object.entries(value)) add(`${name}.${part}`, item);
    } else if (value !== undefined) search.append(name, String(value));
  }
  for (const [name, value] of Object.entries(query)) add(name, value);
  const text = search.toString();
  return text && `?${text}`;
}
