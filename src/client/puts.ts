import { Coalescer } from "../coalescer.ts";
import type { BatchJob, ItemResult, Stored } from "../http/types.ts";
import { batchOf, sendGathered } from "./batches.ts";
import { type Body, encode } from "./bodies.ts";
import { JobgateError, type Refusal } from "./error.ts";
import { type Abortable, type Link, path } from "./link.ts";
import { abortable } from "./signals.ts";

type JobOptions = Omit<BatchJob, "body" | "encoding">;
export type PutOptions = JobOptions & Abortable;
export type NewJob = JobOptions & { body: Body };
/** Every job's defaults. An `idempotencyKey` covers each job by its position. */
export type BatchOptions = Omit<PutOptions, "unique">;

const maxKeylessQueues = 1000;

const spell = (body: Body, options: JobOptions) => JSON.stringify({ ...encode(body), ...options });

const randomKey = () => encode(crypto.getRandomValues(new Uint8Array(12))).body;

export class Puts {
  readonly #link: Link;
  /** Only for the turn in which a queue has calls waiting. */
  readonly #gathering = new Map<string, Coalescer<string, ItemResult>>();
  /** Queues whose backend has refused an idempotency key. Asking `/v1/backends` would take the right to read. */
  readonly #keyless = new Set<string>();

  constructor(link: Link) {
    this.#link = link;
  }

  async one(queue: string, body: Body, { signal, ...options }: PutOptions): Promise<Stored> {
    const item = spell(body, options);
    const attempt = () => abortable(this.#coalescer(queue).add(item, 1, item.length), signal);
    const { id, duplicate } = await this.#link.retrying(attempt, "fail", signal);
    // Any other duplicate is this very call's first try.
    return duplicate && (options.unique ?? options.idempotencyKey) ? { id: id!, duplicate } : { id: id! };
  }

  async batch(queue: string, jobs: NewJob[], { signal, idempotencyKey, ...defaults }: BatchOptions): Promise<string[]> {
    const json = batchOf(jobs.map(({ body, ...options }) => spell(body, { ...defaults, ...options })));
    const call = { method: "POST", path: path`queues/${queue}/batches`, json, signal } as const;
    const send = (idempotencyKey?: string) => this.#link.json<{ ids: string[] }>({ ...call, idempotencyKey });
    const attempt = () => (idempotencyKey ? send(idempotencyKey) : this.#once(queue, send, signal));
    return (await this.#link.retrying(attempt, idempotencyKey ? "repeat" : "fail", signal)).ids;
  }

  #coalescer(queue: string): Coalescer<string, ItemResult> {
    let coalescer = this.#gathering.get(queue);
    if (!coalescer) {
      coalescer = new Coalescer<string, ItemResult>((items) => {
        this.#gathering.delete(queue);
        return sendGathered(items, (part) => this.#sendApart(queue, part));
      }, this.#link.transport.defer);
      this.#gathering.set(queue, coalescer);
    }
    return coalescer;
  }

  /** One request, in which each job succeeds or fails alone. */
  #sendApart(queue: string, items: string[]): Promise<ItemResult[]> {
    const query = { atomic: false };
    const call = { method: "POST", path: path`queues/${queue}/batches`, query, json: batchOf(items) } as const;
    return this.#once(queue, async (idempotencyKey, doubt) => {
      const { results } = await this.#link.json<{ results: ItemResult[] }>({ ...call, idempotencyKey });
      // These can't be left to their callers, whose next try would have another key.
      const open = results.find(
        ({ code, status }) => code === "unsupported" || status === 504 || (doubt && (status === 429 || status > 499)),
      );
      if (idempotencyKey && open) throw new JobgateError(open as Refusal);
      return results;
    });
  }

  /**
   * Stores jobs at most once: sends them under a fresh idempotency key, and again under the same one for as long as
   * the outcome is in doubt. On a backend without such keys there is one try.
   */
  async #once<T>(
    queue: string,
    send: (key?: string, doubt?: JobgateError) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    if (this.#link.options.idempotent === false || this.#keyless.has(queue)) return send();
    const key = randomKey();
    try {
      return await this.#link.retrying((doubt) => send(key, doubt), "resolve", signal);
    } catch (error) {
      // A backend that has idempotency keys has every other option too, so here the key is one of the causes.
      if ((error as JobgateError)?.code !== "unsupported") throw error;
      if (this.#keyless.size >= maxKeylessQueues) this.#keyless.clear();
      this.#keyless.add(queue);
      return send();
    }
  }
}
