import type { ItemResult } from "../http/types.ts";
import { JobgateError, type Refusal } from "./error.ts";

export type Outcome = ItemResult | JobgateError;

/** Items are JSON already: each was spelled by its own call, so that a value without a spelling fails only that. */
export const batchOf = (items: string[]) => `{"jobs":[${items.join()}]}`;

/**
 * Sends calls that were gathered by chance. A batch beyond the token's rate limit could never pass, so its
 * first half goes again at once, and the callers of the rest wait for their next try.
 */
export async function sendGathered(
  items: string[],
  send: (items: string[]) => Promise<ItemResult[]>,
): Promise<Outcome[]> {
  try {
    return (await send(items)).map((result) => (result.code ? new JobgateError(result as Refusal) : result));
  } catch (thrown) {
    const error = thrown as JobgateError;
    const smaller = error.code === "rate_limited" && items.length > 1;
    const first = smaller ? await sendGathered(items.slice(0, items.length / 2), send) : [];
    return items.map((_, at) => first[at] ?? error);
  }
}
