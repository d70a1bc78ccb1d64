/** A request that takes this much longer than usual is late. */
const LATE_MS = 2000;
/** An answer as old as this is not live, even if the next one is not due yet. */
const OLD_MS = 10_000;

/** Times are those of `performance.now()`. */
export interface PollStatus {
  failing: boolean;
  /** When the last answer came or, before the first, when the poll began. */
  answeredAt: number;
  /** While a request is open: when its answer would usually come. */
  expectedAt?: number;
}

export interface Freshness {
  failing: boolean;
  /** The age of the oldest answer in sight, if any is late or old. */
  staleSeconds?: number;
}

/** One for each poll of the view in sight. */
export const pollStatuses = new Set<PollStatus>();

/** The page is only as fresh as the least fresh thing on it. */
export function freshness(): Freshness {
  const now = performance.now();
  const statuses = [...pollStatuses];
  const ages = statuses
    .filter(({ answeredAt, expectedAt = now }) => now - expectedAt > LATE_MS || now - answeredAt > OLD_MS)
    .map(({ answeredAt }) => (now - answeredAt) / 1000);
  return {
    failing: statuses.some(({ failing }) => failing),
    staleSeconds: ages.length > 0 ? Math.max(...ages) : undefined,
  };
}
