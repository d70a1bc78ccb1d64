import { Coalescer } from "../coalescer.ts";
import type { ItemResult, ReservedJob } from "../http/types.ts";
import { batchOf, sendGathered } from "./batches.ts";
import type { JobgateError } from "./error.ts";
import type { Link } from "./link.ts";
import { abortable } from "./signals.ts";

/** What it takes to settle a job. */
export type Held = Pick<ReservedJob, "queue" | "id" | "receipt">;

/** What a repeat is told when the try whose answer was lost did take effect. */
const echoes = { delete: "job_not_found", release: "stale_receipt", bury: "stale_receipt", touch: null };

/** Sends the acknowledgements, releases, burials and touches of one turn as one request. */
export class Acks {
  readonly #link: Link;
  readonly #coalescer: Coalescer<string, ItemResult>;

  constructor(link: Link) {
    this.#link = link;
    const send = async (items: string[]) =>
      (await link.json<{ results: ItemResult[] }>({ method: "POST", path: "acks", json: batchOf(items) })).results;
    this.#coalescer = new Coalescer<string, ItemResult>((items) => sendGathered(items, send), link.transport.defer);
  }

  /** Always safe to repeat, since a receipt can't affect a later reservation. */
  async settle(
    { queue, id, receipt }: Held,
    action: keyof typeof echoes,
    fields: object,
    signal?: AbortSignal,
  ): Promise<void> {
    const item = JSON.stringify({ queue, id, receipt, action, ...fields });
    const attempt = (doubt?: JobgateError) => {
      const answer = abortable(this.#coalescer.add(item, 1, item.length), signal);
      return doubt ? answer.catch((error) => error?.code === echoes[action] || Promise.reject(error)) : answer;
    };
    await this.#link.retrying(attempt, "repeat", signal);
  }
}
