import { textOf } from "./bodies.ts";
import { invalid, isInDoubt, isPassing, JobgateError } from "./error.ts";
import { onAbort, sleep } from "./signals.ts";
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

export interface Call extends Abortable {
  method: Outgoing["method"];
  /** After `/v1/`. */
  path: string;
  /** An array repeats its parameter. */
  query?: object & { wait?: number };
  json?: string;
  idempotencyKey?: string;
}

export type Answer = Omit<Incoming, "bytes"> & { bytes: Uint8Array };

/**
 * What a call does when its outcome is in doubt: give up, or `repeat` like any call after a passing failure. One
 * that is out to `resolve` the doubt repeats only once there is one, and leaves other failures to its caller.
 */
export type InDoubt = "fail" | "repeat" | "resolve";

/** Half of the gateway's idempotency window, after which a repeat could add a job twice. */
const maxRetryFor = 300;

/** The way to one gateway: makes requests, turns every failure into a `JobgateError`, and knows when to try again. */
export class Link {
  readonly transport: Transport;
  readonly #url: string;
  readonly #root: string;
  // Fixed for the client, so that clients spread out while the calls of one stay together and share batches.
  readonly #jitter = 0.75 + Math.random() / 2;

  constructor(
    readonly options: ClientOptions & { url: string },
    connect: (origin: string) => Transport,
  ) {
    const url = URL.canParse(options.url) ? new URL(options.url) : undefined;
    if (!url || !/^https?:/.test(url.href) || url.href !== url.origin + url.pathname) {
      throw invalid("The URL must be like http://host:8300, with no password or query.");
    }
    const prefix = url.pathname.replace(/\/+$/, "");
    this.#url = url.origin + prefix;
    this.#root = `${prefix}/v1/`;
    this.transport = connect(url.origin);
  }

  async retrying<T>(attempt: (doubt?: JobgateError) => Promise<T>, inDoubt: InDoubt, signal?: AbortSignal): Promise<T> {
    let doubt: JobgateError | undefined;
    for (let backoffMs = 100, failedAt = 0; ; backoffMs = Math.min(backoffMs * 2, 2000)) {
      signal?.throwIfAborted();
      try {
        return await attempt(doubt);
      } catch (error) {
        if (!(error instanceof JobgateError)) throw error;
        if (isInDoubt(error)) doubt = error;
        else if (!isPassing(error)) throw (inDoubt === "resolve" && doubt) || error;
        failedAt ||= Date.now();
        const pauseMs = Math.max(backoffMs * this.#jitter, (error.retryAfter ?? 0) * 1000);
        const hopeless = Date.now() + pauseMs - failedAt > Math.min(this.options.retryFor ?? 10, maxRetryFor) * 1000;
        // An earlier doubt outranks a later refusal, which would claim that nothing was done.
        if (hopeless || inDoubt === (doubt ? "fail" : "resolve")) throw doubt ?? error;
        await sleep(pauseMs, signal);
      }
    }
  }

  /** One try, read to its end within its deadline. */
  async send(call: Call): Promise<Answer> {
    const { timeout = 30 } = this.options;
    const controller = new AbortController();
    const forget = onAbort(call.signal, () => controller.abort());
    const late = () => controller.abort(new Error("timed out"));
    const timer = setTimeout(late, (timeout + (call.query?.wait ?? 0)) * 1000);
    try {
      return await this.open(call, readAll, controller.signal);
    } finally {
      clearTimeout(timer);
      forget();
    }
  }

  /** One try, whose answer is JSON or nothing. */
  async json<T>(call: Call): Promise<T> {
    const answer = await this.send(call);
    if (answer.status === 204) return undefined as T;
    const value = parse(answer);
    if (!value) throw this.#foreign(answer.status);
    return value;
  }

  /** One try without a deadline, whose answer goes to `read` unless it is a refusal. */
  async open<T>(call: Call, read: (incoming: Incoming) => T | Promise<T>, signal = call.signal): Promise<T> {
    const { token } = this.options;
    const { method, query = {}, json, idempotencyKey } = call;
    const headers: Record<string, string> = {};
    const bearer = typeof token === "function" ? await token() : token;
    if (bearer) headers.authorization = `Bearer ${bearer}`;
    if (json) headers["content-type"] = "application/json";
    if (idempotencyKey) headers["idempotency-key"] = idempotencyKey;
    const search = new URLSearchParams();
    for (const [name, values] of Object.entries<unknown>(query)) {
      for (const value of [values].flat()) if (value !== undefined) search.append(name, value as string);
    }
    const path = `${this.#root}${call.path}?${search}`;

    try {
      const incoming = await this.transport.send({ method, path, headers, body: json, signal });
      if (incoming.status < 300) return await read(incoming);
      const problem = parse(await readAll(incoming));
      const retryAfter = Number(incoming.headers["retry-after"]) || undefined;
      if (problem?.code === "not_found" || !problem?.title) throw this.#foreign(incoming.status, retryAfter);
      throw new JobgateError({ ...problem, retryAfter });
    } catch (error) {
      call.signal?.throwIfAborted();
      if (error instanceof JobgateError) throw error;
      const cause = error as Error & { code?: string };
      const detail = `No answer from ${this.#url} (${cause.code ?? cause.message}). Check the URL, and that the gateway is running.`;
      throw new JobgateError(
        { code: this.transport.neverSent?.(cause) ? "unreachable" : "outcome_unknown", detail },
        { cause },
      );
    }
  }

  #foreign(status: number, retryAfter?: number): JobgateError {
    const detail = `${this.#url} answered ${status}, not as a gateway does. Check the URL.`;
    return new JobgateError({ code: "bad_answer", status, retryAfter, detail });
  }
}

const readAll = async (incoming: Incoming): Promise<Answer> => ({ ...incoming, bytes: await incoming.bytes() });

function parse({ bytes }: Answer) {
  try {
    return JSON.parse(textOf(bytes));
  } catch {
    return undefined;
  }
}

/** A tag for paths: percent-encodes each name, and refuses those that would make it the path of something else. */
export function path(parts: TemplateStringsArray, ...names: string[]): string {
  return parts.reduce((joined, part, at) => {
    const name = names[at - 1];
    if (/^\.{0,2}$/.test(name ?? "")) throw invalid(`"${name}" is no queue name or job id.`);
    return joined + encodeURIComponent(name!) + part;
  });
}
