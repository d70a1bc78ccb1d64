import type * as Api from "../http/types.ts";
import { type Held, type Settle, settling } from "./acks.ts";
import { type Body, textOf } from "./bodies.ts";
import { follow } from "./events.ts";
import { type Abortable, type Call, type ClientOptions, type Link, linkTo, path } from "./link.ts";
import { type BatchOptions, type NewJob, type PutOptions, type Puts, putting } from "./puts.ts";
import type { InDoubt } from "./retrying.ts";
import type { Incoming, Transport } from "./transport.ts";
import { type Handler, type Worker, type WorkOptions, work } from "./worker.ts";

type Options<Query> = Omit<Query, "receipt"> & Abortable;

/** Raw bytes and their type: a job's body or its result. */
export interface Payload {
  bytes: Uint8Array;
  contentType: string | undefined;
  text(): string;
}

async function payloadOf(incoming: Incoming): Promise<Payload | undefined> {
  const bytes = await incoming.bytes();
  const contentType = incoming.headers["content-type"] as string | undefined;
  return incoming.status === 202 ? undefined : { bytes, contentType, text: () => textOf(bytes) };
}

/**
 * The whole API, over any transport. Durations are seconds. Every failure is a `JobgateError`, a signal's reason, or
 * the `TypeError` of a value that JSON can't spell.
 */
export class BaseClient {
  readonly #link: Link;
  readonly #puts: Puts;
  readonly #settle: Settle;

  constructor(options: ClientOptions & { url: string }, connect: (origin: string) => Transport) {
    this.#link = linkTo(options, connect);
    this.#puts = putting(this.#link, options.idempotent);
    this.#settle = settling(this.#link);
  }

  /** Puts one job. Concurrent calls share a request, and one bad job fails only its own. */
  put(queue: string, body: Body, options?: PutOptions): Promise<Api.Stored> {
    return this.#puts.put(queue, body, options);
  }

  /** Puts up to 1,000 jobs, all or none where the backend can. Resolves with their ids, in order. */
  putBatch(queue: string, jobs: NewJob[], options?: BatchOptions): Promise<string[]> {
    return this.#puts.putBatch(queue, jobs, options);
  }

  /** Runs `handler` on every job until it is stopped or `options.signal` aborts. */
  work(queues: string | string[], handler: Handler, options: WorkOptions = {}): Worker {
    return work(this, queues, handler, options);
  }

  /** Resolves with no jobs when `wait` runs out. */
  async reserve(queues: string | string[], options?: Options<Api.ReserveQuery>): Promise<Api.ReservedJob[]> {
    const ask = { ...options, queue: queues };
    return (await this.#call<{ jobs: Api.ReservedJob[] }>("POST", "reservations", ask, "repeat")).jobs;
  }

  async reserveById(queue: string, id: string, options?: Options<{ ttr?: number }>): Promise<Api.ReservedJob> {
    type Answer = { jobs: [Api.ReservedJob] };
    return (await this.#call<Answer>("POST", path`queues/${queue}/jobs/${id}/reservations`, options)).jobs[0];
  }

  /** The job is done. Its `result` is kept if it was put with `keep`. */
  ack(job: Held, options?: Options<{ result?: Body; contentType?: string }>): Promise<void> {
    return this.#settle(job, options);
  }

  release(job: Held, options?: Options<Api.ReleaseQuery>): Promise<void> {
    return this.#settle(job, options, "release");
  }

  bury(job: Held, options?: Options<Api.BuryQuery>): Promise<void> {
    return this.#settle(job, options, "bury");
  }

  touch(job: Held, options?: Options<Api.TouchQuery>): Promise<void> {
    return this.#settle(job, options, "touch");
  }

  /** The result of a job put with `keep`, however long it takes; with `wait`, `undefined` if it takes longer. */
  result(queue: string, id: string, options?: Abortable): Promise<Payload>;
  result(queue: string, id: string, options: Options<{ wait?: number }>): Promise<Payload | undefined>;
  async result(queue: string, id: string, options?: Options<{ wait?: number }>) {
    for (;;) {
      const result = await this.#read(path`queues/${queue}/jobs/${id}/result`, {
        ...options,
        wait: options?.wait ?? 20,
      });
      if (result || options?.wait !== undefined) return result;
    }
  }

  /** What happens to a job put with `keep`: its current state first, and last an `end`. */
  events(queue: string, id: string, options?: Abortable): AsyncGenerator<Api.JobEvent, void> {
    return follow(this.#link, path`queues/${queue}/jobs/${id}/events`, options?.signal);
  }

  async job(queue: string, id: string, options?: Abortable): Promise<Api.Job> {
    return this.#call("GET", path`queues/${queue}/jobs/${id}`, options);
  }

  async body(queue: string, id: string, options?: Abortable): Promise<Payload> {
    return this.#read(path`queues/${queue}/jobs/${id}/body`, options) as Promise<Payload>;
  }

  /** Removes a job that isn't reserved or, with `force`, even one that is. */
  async cancel(queue: string, id: string, options?: Options<{ force?: boolean }>): Promise<void> {
    return this.#call("DELETE", path`queues/${queue}/jobs/${id}`, options);
  }

  async kickJob(queue: string, id: string, options?: Abortable): Promise<void> {
    return this.#call("POST", path`queues/${queue}/jobs/${id}/kick`, options);
  }

  /** One page of a queue's jobs. */
  async peek(queue: string, options?: Options<Api.PeekQuery>): Promise<Api.JobPage> {
    return this.#call("GET", path`queues/${queue}/jobs`, options);
  }

  /** A queue's jobs, page after page; `limit` is the size of a page. */
  async *jobs(queue: string, options?: Options<Api.PeekQuery>): AsyncGenerator<Api.Job, void> {
    for await (const page of pages((cursor) => this.peek(queue, { ...options, ...cursor }))) yield* page.jobs;
  }

  /** One page of the queues. */
  listQueues(options?: Options<Api.ListQuery>): Promise<Api.QueuePage> {
    return this.#call("GET", "queues", options);
  }

  /** The pages of the queues, each with the backends that could not be asked. */
  queuePages(options?: Options<Api.ListQuery>): AsyncGenerator<Api.QueuePage, void> {
    return pages((cursor) => this.listQueues({ ...options, ...cursor }));
  }

  async counts(queue: string, options?: Abortable): Promise<Api.Counts> {
    return this.#call("GET", path`queues/${queue}`, options);
  }

  async kick(queue: string, options?: Options<Api.KickQuery>): Promise<{ kicked: number }> {
    return this.#call("POST", path`queues/${queue}/kick`, options);
  }

  async pause(queue: string, options?: Options<{ for?: number }>): Promise<void> {
    return this.#call("POST", path`queues/${queue}/pause`, options, "repeat");
  }

  async resume(queue: string, options?: Abortable): Promise<void> {
    return this.#call("POST", path`queues/${queue}/resume`, options, "repeat");
  }

  async purge(queue: string, options: Options<Api.PurgeQuery>): Promise<Api.Deleted> {
    return this.#call("POST", path`queues/${queue}/purge`, options);
  }

  async deleteQueue(queue: string, options?: Abortable): Promise<Api.Deleted> {
    return this.#call("DELETE", path`queues/${queue}`, options);
  }

  async backends(options?: Abortable): Promise<Api.Backend[]> {
    return (await this.#call<{ backends: Api.Backend[] }>("GET", "backends", options)).backends;
  }

  /** What this client's token may do. */
  access(options?: Abortable): Promise<Api.Access> {
    return this.#call("GET", "access", options);
  }

  /** A short-lived token for a browser, never wider than this client's own. */
  mintToken({ signal, ...request }: Options<Api.TokenRequest>): Promise<Api.MintedToken> {
    return this.#call("POST", "tokens", { signal }, "repeat", request);
  }

  /** Closes the connections; await your calls and stop your workers first. A process also ends without it. */
  async close(): Promise<void> {
    await this.#link.close?.();
  }

  #call<T>(
    method: Call["method"],
    path: string,
    { signal, ...query }: Abortable = {},
    inDoubt: InDoubt = method === "GET" ? "repeat" : "fail",
    body?: object,
  ): Promise<T> {
    return this.#link.retrying(() => this.#link.json<T>({ method, path, query, body, signal }), inDoubt, signal);
  }

  #read(path: string, { signal, ...query }: Options<{ wait?: number }> = {}): Promise<Payload | undefined> {
    return this.#link.retrying(() => this.#link.send({ path, query, signal }, payloadOf), "repeat", signal);
  }
}

async function* pages<Page extends { next?: string }>(fetchPage: (from?: { cursor: string }) => Promise<Page>) {
  for (let page = await fetchPage(); ; page = await fetchPage({ cursor: page.next })) {
    yield page;
    if (!page.next) return;
  }
}
