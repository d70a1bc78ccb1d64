/** The gateway's time minus `performance.now()`. The browser's clock is only the first guess. */
let offsetMs = Date.now() - performance.now();

/** Milliseconds since the epoch, by the gateway's clock, which is the one that jobs' times go by. */
export const now = (): number => performance.now() + offsetMs;

/** Reads the `Date` header of an answer from `url`. */
export async function syncClock(url: string, signal: AbortSignal): Promise<void> {
  const sentAt = performance.now();
  const { headers } = await fetch(url, { method: "HEAD", cache: "no-store", signal });
  const date = Date.parse(headers.get("date") ?? "");
  if (Number.isNaN(date)) return;
  // The header has whole seconds, so it only bounds the offset. Moving no further than needed keeps ages steady.
  offsetMs = Math.min(Math.max(offsetMs, date - performance.now()), date + 1000 - sentAt);
}
