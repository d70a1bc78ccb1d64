import { textOf } from "./bodies.ts";
import { invalid, JobgateError } from "./error.ts";
import { type Retrying, retryingFor } from "./retrying.ts";
import { onAbort } from "./signals.ts";
import type { Incoming, Outgoing, Transport } from "./transport.ts";

export interface ClientOptions {
  /** The gateway, with any path that a proxy puts before it. Default: port 8300 on loopback, or the page's origin. */
  url?: string;
  /** A function is asked before each request, so that it can renew a minted token. */
  token?: string | (() => string | undefined | Promise<string | undefined>);
  /** For how many seconds after its first failure a call is tried again, where that is safe. Default 10, at most 300. */
  retryFor?: number;
  /** How many seconds an answer may take, beyond the call's `wait`. Default: 30. */
  timeout?: number;
  /** `false` sends no idempotency keys of the client's own, so a put whose answer is lost is not repeated. */
  idempotent?: boolean;
}

export interface Abortable {
  signal?: AbortSignal;
}

export interface Call extends Abortable, Partial<Pick<Outgoing, "method">> {
  /** After `/v1/`. */
  path: string;
  /** An array repeats its parameter. */
  query?: Record<string, unknown> & { wait?: number };
  /** Sent as JSON. */
  body?: object;
  idempotencyKey?: string;
}

/** The way to one gateway. Each request is one try, whose every failure is a `JobgateError` or its signal's reason. */
export interface Link extends Pick<Transport, "defer" | "close"> {
  /** Has no deadline. The answer goes to `read`, unless it is a refusal. */
  open<T>(call: Call, read: Reader<T>): Promise<T>;
  /** The same, within the call's deadline. */
  send<T>(call: Call, read: Reader<T>): Promise<T>;
  /** For an answer that is JSON or nothing. */
  json<T>(call: Call): Promise<T>;
  retrying: Retrying;
}

type Reader<T> = (incoming: Incoming) => T | Promise<T>;

export function linkTo(
  { url, token, retryFor, timeout = 30 }: ClientOptions & { url: string },
  connect: (origin: string) => Transport,
): Link {
  if (!/^https?:\/\/[^@?#]+$/.test(url)) throw invalid("url must be like http://host:8300, with no password or query.");
  const { origin, pathname } = new URL(url);
  const transport = connect(origin);

  const foreign = (status: number) =>
    new JobgateError({ code: "bad_answer", status, detail: `No gateway at ${url} (status ${status}). Check the URL.` });

  async function parse({ status, bytes }: Incoming) {
    const text = textOf(await bytes());
    try {
      return JSON.parse(text);
    } catch {
      if (status !== 204) throw foreign(status);
    }
  }

  async function open<T>(call: Call, read: Reader<T>, signal = call.signal): Promise<T> {
    const { method = "GET", query, idempotencyKey } = call;
    const body = JSON.stringify(call.body) as string | undefined;
    const headers: Record<string, string> = {};
    const bearer = typeof token === "function" ? await token() : token;
    if (bearer) headers.authorization = `Bearer ${bearer}`;
    if (body) headers["content-type"] = "application/json";
    if (idempotencyKey) headers["idempotency-key"] = idempotencyKey;
    const search = new URLSearchParams();
    for (const name in query) {
      for (const value of [query[name]].flat()) if (value !== undefined) search.append(name, value as string);
    }
    const path = `${pathname.replace(/\/$/, "")}/v1/${call.path}?${search}`;

    try {
      const incoming = await transport.send({ method, path, headers, body, signal });
      if (incoming.status < 300) return await read(incoming);
      const problem = await parse(incoming);
      // Every path that the client asks for exists, so `not_found` means that the URL has a wrong one before it.
      if (!problem?.title || problem.code === "not_found") throw foreign(incoming.status);
      throw new JobgateError({ ...problem, retryAfter: Number(incoming.headers["retry-after"]) || undefined });
    } catch (error) {
      call.signal?.throwIfAborted();
      if (error instanceof JobgateError) throw error;
      const cause = error as Error & { code?: string };
      // A read has no outcome to be in doubt about.
      const code = method === "GET" || transport.neverSent?.(cause) ? "unreachable" : "outcome_unknown";
      const detail = `No answer from ${url} (${cause.code ?? cause.message}). Check the URL and the gateway.`;
      throw new JobgateError({ code, detail }, { cause });
    }
  }

  function send<T>(call: Call, read: Reader<T>): Promise<T> {
    const controller = new AbortController();
    const forget = onAbort(call.signal, () => controller.abort());
    const timer = setTimeout(
      () => controller.abort(new Error("timed out")),
      (timeout + (call.query?.wait ?? 0)) * 1000,
    );
    return open(call, read, controller.signal).finally(() => {
      clearTimeout(timer);
      forget();
    });
  }

  return { ...transport, open, send, json: (call) => send(call, parse), retrying: retryingFor(retryFor) };
}

/** A tag for paths: percent-encodes each name, and refuses those that would make it the path of something else. */
export function path(parts: TemplateStringsArray, ...names: string[]): string {
  return parts.reduce((joined, part, at) => {
    const name = names[at - 1];
    if (/^\.{0,2}$/.test(name ?? "")) throw invalid(`"${name}" is no queue name or job id.`);
    return joined + encodeURIComponent(name!) + part;
  });
}
