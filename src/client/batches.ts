import type { ItemResult } from "../http/types.ts";
import { JobgateError, type Refusal } from "./error.ts";

export type Outcome = ItemResult | JobgateError;

/** Items are JSON already: each was spelled by its own call, so that a value without a spelling fails only that. */
export const batchOf = (items: string[]) => `{"jobs":[${items.join()}]}`;

/**
 * Sends calls that were gathered by chance. Callers didn't choose the batch's size, so one that is refused for it
 * goes again in halves.
 */
export async function sendGathered(
  items: string[],
  send: (items: string[]) => Promise<ItemResult[]>,
): Promise<Outcome[]> {
  try {
    return (await send(items)).map((result) => (result.code ? new JobgateError(result as Refusal) : result));
  } catch (thrown) {
    const error = thrown as JobgateError;
    if (items.length < 2 || !(error.code === "too_large" || error.code === "rate_limited"))
      return items.map(() => error);
    const half = items.length >> 1;
    const first = await sendGathered(items.slice(0, half), send);
    const last = first.at(-1)!;
    // Once the allowance is used up, trying the rest would only cost a request for each.
    const rest = items.slice(half);
    return first.concat(last.code === "rate_limited" ? rest.map(() => last) : await sendGathered(rest, send));
  }
}
