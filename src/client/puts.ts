import { Coalescer } from "../batching/coalescer.ts";
import type { BatchJob, ItemResult, Stored } from "../http/types.ts";
import { addOptions, errorOf, sendGathered } from "./batches.ts";
import { type Body, encode } from "./bodies.ts";
import type { JobgateError } from "./error.ts";
import { type Abortable, type Link, path } from "./link.ts";
import { abortable } from "./signals.ts";

type JobOptions = Omit<BatchJob, "body" | "encoding">;
export type PutOptions = JobOptions & Abortable;
export type NewJob = JobOptions & { body: Body };
/** Every job's defaults. An `idempotencyKey` covers each job by its position. */
export type BatchOptions = Omit<PutOptions, "unique">;

export interface Puts {
  put(queue: string, body: Body, options?: PutOptions): Promise<Stored>;
  putBatch(queue: string, jobs: NewJob[], options?: BatchOptions): Promise<string[]>;
}

const MAX_KEYLESS_QUEUES = 1000;

/** Any other duplicate than one that the caller asked for is this very call's first try. */
const storedOf = ({ id, duplicate }: ItemResult, job: BatchJob) =>
  (duplicate && (job.unique ?? job.idempotencyKey) ? { id, duplicate } : { id }) as Stored;

export function putting(link: Link, idempotent = true): Puts {
  /** Only for the turn in which a queue has calls waiting. */
  const gathering = new Map<string, Coalescer<BatchJob, Stored>>();
  /** Queues whose backend has refused an idempotency key. Asking `/v1/backends` would take the right to read. */
  const keyless = new Set<string>();

  const post = <T>(queue: string, jobs: BatchJob[], idempotencyKey?: string, atomic?: false, signal?: AbortSignal) =>
    link.json<T>({
      method: "POST",
      path: path`queues/${queue}/batches`,
      query: { atomic },
      body: { jobs },
      idempotencyKey,
      signal,
    });

  /**
   * Stores jobs at most once: sends them under a fresh idempotency key, and again under the same one for as long as
   * the outcome is in doubt. On a backend without such keys there is one try.
   */
  async function once<T>(
    queue: string,
    send: (key?: string, doubt?: JobgateError) => Promise<T>,
    signal?: AbortSignal,
  ) {
    if (idempotent && !keyless.has(queue)) {
      const key = encode(crypto.getRandomValues(new Uint8Array(12))).body;
      try {
        return await link.retrying((doubt) => send(key, doubt), "resolve", signal);
      } catch (error) {
        // A backend that has idempotency keys has every other option too, so here the key is one of the causes.
        if ((error as JobgateError)?.code !== "unsupported") throw error;
        if (keyless.size > MAX_KEYLESS_QUEUES) keyless.clear();
        keyless.add(queue);
      }
    }
    return send();
  }

  /** One request, in which each job succeeds or fails alone. */
  const sendApart = (queue: string, items: BatchJob[]) =>
    once(queue, async (key, doubt) => {
      const { results } = await post<{ results: ItemResult[] }>(queue, items, key, false);
      // These can't be left to their callers, whose next try would have another key.
      const open = results.find(({ status }) => status === 422 || status === 504 || (doubt && status > 428));
      if (key && open) throw errorOf(open);
      return results.map((result, at) => errorOf(result) ?? storedOf(result, items[at]!));
    });

  function startGathering(queue: string): Coalescer<BatchJob, Stored> {
    const coalescer = new Coalescer<BatchJob, Stored>((items) => {
      gathering.delete(queue);
      return sendGathered(items, (part) => sendApart(queue, part));
    }, link.defer);
    gathering.set(queue, coalescer);
    return coalescer;
  }

  const coalescerOf = (queue: string) => gathering.get(queue) ?? startGathering(queue);

  return {
    async put(queue, body, options) {
      const item = encode(body);
      const bytes = item.body.length + (options ? addOptions(item, { ...options, signal: undefined }) : 0);
      const attempt = () => abortable(coalescerOf(queue).add(item, 1, bytes), options?.signal);
      return link.retrying(attempt, "fail", options?.signal);
    },

    async putBatch(queue, jobs, { signal, idempotencyKey, ...defaults } = {}) {
      const items = jobs.map(({ body, ...options }) => {
        const item = encode(body);
        addOptions(item, { ...defaults, ...options });
        return item;
      });
      const send = (key = idempotencyKey) => post<{ ids: string[] }>(queue, items, key, undefined, signal);
      const attempt = () => (idempotencyKey ? send() : once(queue, send, signal));
      return (await link.retrying(attempt, idempotencyKey ? "repeat" : "fail", signal)).ids;
    },
  };
}
