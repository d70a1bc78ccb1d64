/** Rejects as soon as the signal aborts, whatever becomes of the promise. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const forget = onAbort(signal, () => reject(signal.reason));
    promise.then(resolve, reject).finally(forget);
  });
}

/** A timer that is set for longer than this, about 25 days, fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export const timerMs = (seconds: number) => Math.min(seconds * 1000, MAX_TIMER_MS);

export function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const elapsed = new Promise<void>((resolve) => (timer = setTimeout(resolve, ms)));
  return abortable(elapsed, signal).finally(() => clearTimeout(timer));
}

// One listener a signal, however many calls share it: Node walks the list at each addition, and warns beyond ten.
const listeners = new WeakMap<AbortSignal, Set<() => void>>();

/** Calls `listener` at the abort, or now if that is past. Returns the function that forgets it. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  const all = signal && (listeners.get(signal) ?? listenTo(signal));
  all?.add(listener);
  return () => all?.delete(listener);
}

function listenTo(signal: AbortSignal): Set<() => void> {
  const all = new Set<() => void>();
  listeners.set(signal, all);
  signal.addEventListener("abort", () => {
    for (const listener of all) listener();
  });
  return all;
}
