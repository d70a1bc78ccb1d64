import type { ItemResult } from "../http/types.ts";
import { JobgateError, type Refusal } from "./error.ts";

/** For a caller who sent no batch, and whom a position in one would only puzzle. */
export const withoutPlace = (detail = "") => detail.replace(/^jobs\[\d+](: |\.)/, "");

/** Sends calls that were gathered by chance, so that none is to suffer for another, or for the batch's size. */
export async function sendGathered<Item>(
  items: Item[],
  send: (items: Item[]) => Promise<ItemResult[]>,
): Promise<(ItemResult | JobgateError)[]> {
  try {
    return (await send(items)).map((result) =>
      result.code ? new JobgateError({ ...result, detail: withoutPlace(result.detail) } as Refusal) : result,
    );
  } catch (thrown) {
    const error = thrown as JobgateError;
    // A batch beyond the token's rate limit could never pass, so only its second half waits for the next try.
    const from = error.item ?? (error.code === "rate_limited" ? items.length >> 1 : 0);
    const failed = items.slice(from, error.item === from ? from + 1 : undefined).map(() => error);
    const rest = items.toSpliced(from, failed.length);
    return (rest[0] ? await sendGathered(rest, send) : []).toSpliced(from, 0, ...failed);
  }
}
