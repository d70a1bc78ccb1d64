import { useLayoutEffect, useState } from "preact/hooks";

// The second half of a double click lands on whatever the first has put in that place: the next job's Kick, or Resume
// instead of Pause. So does a key that is held down.

const DOUBLE_TAP_MS = 500;

/** No button takes a press that the browser knows to be a repeat. */
export function ignoreRepeatedPresses(): void {
  function ignore(event: Event): void {
    if (!(event.target instanceof Element && event.target.closest("button"))) return;
    event.preventDefault();
    event.stopPropagation();
  }
  addEventListener("click", (event) => event.detail > 1 && ignore(event), { capture: true });
  addEventListener("keydown", (event) => event.repeat && event.key === "Enter" && ignore(event), { capture: true });
}

const listeners = new Set<(locked: boolean) => void>();
let unlocking: number | undefined;

/** Not every touch screen counts taps, so for a moment after an action begins, the buttons that ask nothing are off. */
export function lockButtons(): void {
  clearTimeout(unlocking);
  for (const listener of listeners) listener(true);
  unlocking = window.setTimeout(() => {
    unlocking = undefined;
    for (const listener of listeners) listener(false);
  }, DOUBLE_TAP_MS);
}

export function useButtonsLocked(): boolean {
  const [locked, setLocked] = useState(unlocking !== undefined);
  useLayoutEffect(() => {
    listeners.add(setLocked);
    return () => void listeners.delete(setLocked);
  }, []);
  return locked;
}
