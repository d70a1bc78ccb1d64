import type { Mount } from "../gateway/mount.ts";
import { matches } from "../input/patterns.ts";

const NAMES_PER_CALL = 1000;

/** The queues of a backend that fit a pattern with a `*`. Only names that start as the pattern does are read. */
export async function matchingQueues(mount: Mount, pattern: string): Promise<string[]> {
  const start = pattern.slice(0, pattern.indexOf("*"));
  // No name has a character beyond "~", so none lies between this and `start`.
  let cursor = start.replace(/.$/, (last) => `${String.fromCharCode(last.charCodeAt(0) - 1)}\x7f`) || undefined;
  const names: string[] = [];
  for (;;) {
    const page = await mount.backend.list({ limit: NAMES_PER_CALL, cursor });
    names.push(...page.filter((name) => matches(pattern, name)));
    cursor = page.at(-1);
    if (page.length < NAMES_PER_CALL || !cursor!.startsWith(start)) return names;
  }
}
