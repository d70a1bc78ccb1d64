import { Coalescer } from "../coalescer.ts";
import type { ItemResult, ReservedJob } from "../http/types.ts";
import { sendGathered } from "./batches.ts";
import type { JobgateError } from "./error.ts";
import type { Link } from "./link.ts";
import { abortable } from "./signals.ts";

/** What it takes to settle a job. */
export type Held = Pick<ReservedJob, "queue" | "id" | "receipt">;

export type Settle = (
  job: Held,
  action: "delete" | "release" | "bury" | "touch",
  options?: { signal?: AbortSignal; result?: string },
) => Promise<void>;

/** The settlements of one turn share a request. Each is safe to repeat: a receipt can't affect a later reservation. */
export function settling(link: Link): Settle {
  const send = async (items: string[]) =>
    (await link.json<{ results: ItemResult[] }>({ method: "POST", path: "acks", body: `{"jobs":[${items}]}` })).results;
  const coalescer = new Coalescer<string, ItemResult>((items) => sendGathered(items, send), link.defer);

  return async ({ queue, id, receipt }, action, { signal, ...fields } = {}) => {
    const item = JSON.stringify({ queue, id, receipt, action, ...fields });
    // What a repeat is told when the try whose answer was lost did take effect.
    const echo = action === "delete" ? "job_not_found" : action !== "touch" && "stale_receipt";
    const attempt = (doubt?: JobgateError) => {
      const sent = abortable(coalescer.add(item, 1, item.length), signal);
      return doubt ? sent.catch((error) => error?.code === echo || Promise.reject(error)) : sent;
    };
    await link.retrying(attempt, "repeat", signal);
  };
}
