import type { Page } from "../backend.ts";
import type { Place } from "./keys.ts";
import type { Runner } from "./runner.ts";
import { scripts } from "./scripts.ts";

/** Merges the shards' lists. Each is asked for a few times its share of the page, which is nearly always enough. */
export async function listQueues(runner: Runner, shards: Place[], { limit, cursor = "" }: Page): Promise<string[]> {
  const share = 4 + Math.ceil((2 * limit) / shards.length);
  const answers = await Promise.all(
    shards.map(({ keys, slot }) =>
      runner.run(slot, (server) => server.run<[Buffer[], Buffer[]]>(scripts.list, keys, [cursor, share])),
    ),
  );

  const names = new Set<string>();
  let completeTo: string | undefined;
  for (const { reply } of answers) {
    for (const name of reply.flat()) names.add(name.toString());
    const cutAt = reply[0][share - 1]?.toString();
    if (cutAt !== undefined && (completeTo === undefined || cutAt < completeTo)) completeTo = cutAt;
  }

  const page = [...names].filter((name) => name > cursor && (completeTo === undefined || name <= completeTo)).sort();
  if (completeTo === undefined || page.length >= limit) return page.slice(0, limit);
  return page.concat(await listQueues(runner, shards, { limit: limit - page.length, cursor: completeTo }));
}
