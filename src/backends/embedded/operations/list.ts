import type { Page } from "../../backend.ts";
import type { Db } from "../disk/db.ts";
import { headersAfter, isListed } from "../state/header.ts";

export function listQueues(db: Db, { cursor = "", limit }: Page): string[] {
  const now = Date.now();
  const names: string[] = [];
  // No name is longer than this, and a longer cursor may not fit in a key.
  for (const [name, header] of headersAfter(db, cursor.slice(0, 256))) {
    if (isListed(header, now) && names.push(name) >= limit) break;
  }
  return names;
}
