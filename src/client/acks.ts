import { Coalescer } from "../batching/coalescer.ts";
import type { ItemResult, ReservedJob } from "../http/types.ts";
import { addOptions, errorOf, sendGathered } from "./batches.ts";
import { type Body, type Encoded, encode } from "./bodies.ts";
import type { JobgateError } from "./error.ts";
import type { Abortable, Link } from "./link.ts";
import { abortable } from "./signals.ts";

/** What it takes to settle a job. */
export type Held = Pick<ReservedJob, "queue" | "id" | "receipt">;

type Options = Abortable & { result?: Body };

/** With no action it is an acknowledgement, as in the API. */
export type Settle = (job: Held, options?: Options, action?: "release" | "bury" | "touch") => Promise<void>;

/** Returns about how much JSON it has added. */
function addResultAndOptions(item: Held, { result, signal: _, ...options }: Options): number {
  const { body, ...spelling } = result === undefined ? ({} as Partial<Encoded>) : encode(result);
  return addOptions(Object.assign(item, { result: body }, spelling), options) + (body?.length ?? 0);
}

/** The settlements of one turn share a request. Each is safe to repeat: a receipt can't affect a later reservation. */
export function settling(link: Link): Settle {
  const send = async (jobs: Held[]) =>
    (await link.json<{ results: ItemResult[] }>({ method: "POST", path: "acks", body: { jobs } })).results.map(errorOf);
  const coalescer = new Coalescer<Held, undefined>((items) => sendGathered(items, send), link.defer);

  return async ({ queue, id, receipt }, options, action) => {
    const item = { queue, id, receipt, action };
    // What is not text is tried here, or a BigInt would make `JSON.stringify` throw for the whole batch.
    let bytes = queue?.length + id?.length + receipt?.length || JSON.stringify(item).length;
    if (options) bytes += addResultAndOptions(item, options);
    // What a repeat is told when the try whose answer was lost did take effect.
    const echo = action !== "touch" && (action ? "stale_receipt" : "job_not_found");
    const attempt = (doubt?: JobgateError) => {
      const sent = abortable(coalescer.add(item, 1, bytes), options?.signal);
      if (!doubt) return sent;
      return sent.catch((error) => {
        if (error?.code !== echo) throw error;
      });
    };
    return link.retrying(attempt, "repeat", options?.signal);
  };
}
