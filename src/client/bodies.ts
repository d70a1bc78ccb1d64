import { invalid } from "./error.ts";

/** Text and bytes go as they are; anything else goes as JSON. */
export type Body = string | Uint8Array | number | boolean | null | object;

export interface Encoded {
  body: string;
  encoding?: "utf8" | "base64";
  contentType?: string;
}

export function encode(body: Body): Encoded {
  if (typeof body === "string") return { body };
  const kind = (body as Uint8Array | null)?.[Symbol.toStringTag];
  if (kind === "Uint8Array") return { body: toBase64(body as Uint8Array), encoding: "base64" };
  // JSON would turn an ArrayBuffer, a Blob, a Map or a Promise into {} without a word.
  const json = !kind && JSON.stringify(body);
  if (!json) throw invalid(`A body is a string, a Uint8Array or a JSON value, not ${kind ?? typeof body}.`);
  return { body: json, contentType: "application/json" };
}

function toBase64(bytes: Uint8Array): string {
  let binary = "";
  for (let at = 0; at < bytes.length; at += 8192) {
    binary += String.fromCharCode.apply(null, bytes.subarray(at, at + 8192) as unknown as number[]);
  }
  return btoa(binary);
}

/** A job's body, byte for byte. */
export function bytesOf({ body, encoding }: Encoded): Uint8Array {
  if (encoding !== "base64") return new TextEncoder().encode(body);
  const binary = atob(body);
  return new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
}

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export const textOf = (bytes: Uint8Array) => decoder.decode(bytes);
