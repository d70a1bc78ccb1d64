import type { ItemResult } from "../http/types.ts";
import { JobgateError, type Refusal } from "./error.ts";

/** For a caller who sent no batch, and whom a position in one would only puzzle. */
export const withoutPlace = (detail: string) => detail.replace(/^jobs\[\d+](: |\.)/, "");

export const errorOf = (result: ItemResult): JobgateError | undefined =>
  result.code && new JobgateError({ ...result, detail: withoutPlace(result.detail!) } as Refusal);

/**
 * Copies a call's options into its item, and returns the length of their JSON. They are spelled now, so that a value
 * without a spelling fails only its own call and a later change doesn't reach them. The rest of the item is left for
 * the batch, where it costs half as much.
 */
export function addOptions(item: object, options: object): number {
  const spelled = JSON.stringify(options);
  Object.assign(item, JSON.parse(spelled));
  return spelled.length;
}

/** Sends calls that were gathered by chance, so that none is to suffer for another, or for the batch's size. */
export async function sendGathered<Item, Answer>(
  items: Item[],
  send: (items: Item[]) => Promise<(Answer | JobgateError)[]>,
): Promise<(Answer | JobgateError)[]> {
  try {
    return await send(items);
  } catch (error) {
    if (!(error instanceof JobgateError)) throw error;
    // A batch beyond the token's rate limit could never pass, so only its second half waits for the next try.
    const from = error.item ?? (error.code === "rate_limited" ? items.length >> 1 : 0);
    const failed = items.slice(from, error.item === from ? from + 1 : undefined).map(() => error);
    const rest = items.toSpliced(from, failed.length);
    return (rest[0] ? await sendGathered(rest, send) : []).toSpliced(from, 0, ...failed);
  }
}
