import { invalid } from "./error.ts";

/** Text and bytes go as they are; anything else goes as JSON. */
export type Body = string | Uint8Array | number | boolean | null | object;

export interface Encoded {
  body: string;
  encoding?: "utf8" | "base64";
  contentType?: string;
}

export interface Json<T> {
  /** The body, parsed as JSON. Nothing checks that it is a `T`. */
  json(): T;
}

/** Raw bytes and their type: a job's body or its result. */
export interface Payload<T = unknown> extends Json<T> {
  bytes: Uint8Array;
  contentType: string | undefined;
  text(): string;
}

export function encode(body: Body): Encoded {
  if (typeof body === "string") return { body };
  const kind = (body as Uint8Array | null)?.[Symbol.toStringTag];
  if (kind === "Uint8Array") return { body: toBase64(body as Uint8Array), encoding: "base64" };
  // JSON would turn an ArrayBuffer, a Blob, a Map or a Promise into {} without a word.
  const json = kind ? undefined : JSON.stringify(body);
  if (json === undefined)
    throw invalid(`A body is a string, a Uint8Array or a JSON value, not ${kind ?? typeof body}.`);
  return { body: json, contentType: "application/json" };
}

function toBase64(bytes: Uint8Array): string {
  return btoa(toLatin1(bytes));
}

/** One character for each byte. */
export function toLatin1(bytes: Uint8Array): string {
  let text = "";
  // In slices, since a call takes only so many arguments.
  for (let at = 0; at < bytes.length; at += 8192) {
    text += String.fromCharCode.apply(null, bytes.subarray(at, at + 8192) as unknown as number[]);
  }
  return text;
}

/** A job's body, byte for byte. */
export function bytesOf({ body, encoding }: Encoded): Uint8Array<ArrayBuffer> {
  if (encoding !== "base64") return new TextEncoder().encode(body);
  const binary = atob(body);
  return new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
}

const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export const textOf = (bytes: Uint8Array) => decoder.decode(bytes);

export const withoutBom = (text: string) => text.replace(/^\ufeff/, "");

function parseJson<T>(text: string): T {
  try {
    return JSON.parse(withoutBom(text));
  } catch (error) {
    throw new SyntaxError(`The body is not JSON: ${(error as Error).message}`);
  }
}

export function payloadOf<T>(bytes: Uint8Array, contentType: string | undefined): Payload<T> {
  return { bytes, contentType, text: () => textOf(bytes), json: () => parseJson(textOf(bytes)) };
}

function json(this: Encoded): unknown {
  if (this.encoding === "base64") throw new SyntaxError("The body is not JSON: it is not UTF-8.");
  return parseJson(this.body);
}

/** The method is not enumerable, so a job can still be logged, compared and cloned as plain data. */
export function withJson<T, Job extends Encoded>(job: Job): Job & Json<T> {
  return Object.defineProperty(job, "json", { value: json }) as Job & Json<T>;
}
