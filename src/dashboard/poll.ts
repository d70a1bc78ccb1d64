import { useEffect, useState } from "preact/hooks";

/** A poll rests this many times as long as it took, so that an open page costs a large gateway little. */
const REST_PER_WORK = 10;
/** One answer that was held up must not freeze the page for minutes. */
const MAX_REST_MS = 30_000;

export interface Polled<T> {
  /** The last answer, which stays through a failure. */
  data?: T;
  error?: Error;
}

/** `showEarly` takes a part of the answer, which is shown if there is no whole one yet. */
export type Load<T> = (signal: AbortSignal, showEarly: (part: T) => void) => Promise<T>;

const refreshes = new EventTarget();

/** Makes every poll ask again now. */
export function refresh(): void {
  refreshes.dispatchEvent(new Event("refresh"));
}

/** Keeps an answer fresh while the tab is in sight. `subject` is all that `load` depends on. */
export function usePoll<T>(load: Load<T>, subject: unknown[] = [], restMs = 2000): Polled<T> {
  const about = JSON.stringify(subject);
  const [polled, setPolled] = useState<Polled<T> & { about?: string }>({});

  useEffect(() => {
    let current: AbortController | undefined;
    let timer: number | undefined;
    let data: T | undefined;

    function stop(): void {
      current?.abort();
      clearTimeout(timer);
    }

    async function poll(): Promise<void> {
      // An answer that was on its way before an action would undo that action on the screen.
      stop();
      if (document.hidden && current) return;
      current = new AbortController();
      const { signal } = current;
      const show = (next: Polled<T>) => signal.aborted || setPolled({ ...next, about });
      const startedAt = performance.now();
      let workMs = 0;
      try {
        data = await load(signal, (part) => data ?? show({ data: part }));
        workMs = performance.now() - startedAt;
        show({ data });
      } catch (error) {
        show({ data, error: error as Error });
      }
      if (!signal.aborted)
        timer = window.setTimeout(poll, Math.max(restMs, Math.min(workMs * REST_PER_WORK, MAX_REST_MS)));
    }

    poll();
    refreshes.addEventListener("refresh", poll);
    document.addEventListener("visibilitychange", poll);
    return () => {
      stop();
      refreshes.removeEventListener("refresh", poll);
      document.removeEventListener("visibilitychange", poll);
    };
  }, [about]);

  return polled.about === about ? polled : {};
}
