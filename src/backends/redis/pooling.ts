import type { Ask, Rules } from "../backend.ts";
import type { NewJob } from "../job.ts";

// A lot never spans two callers. So callers whom a script would treat no differently are sent as one, and the answer
// is shared out among them.

/** Their jobs as one group, if only an idempotency conflict could have it refused. */
export function poolGroups(groups: NewJob[][], rules: Rules): NewJob[] | undefined {
  const jobs = ([] as NewJob[]).concat(...groups);
  return rules.maxLength === 0 && jobs.every((job) => !job.unique) ? jobs : undefined;
}

/** One ask for them all, if each is for one job on the same terms. */
export function poolAsks(asks: Ask[]): Ask | undefined {
  const { ttrMs, worker } = asks[0]!;
  if (!asks.every((ask) => ask.max === 1 && ask.ttrMs === ttrMs && ask.worker === worker)) return undefined;
  return { max: asks.length, maxBytes: Number.POSITIVE_INFINITY, ttrMs, round: false, worker };
}
