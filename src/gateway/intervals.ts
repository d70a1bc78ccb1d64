/** Before a waiter or a follower asks a backend again that has failed. */
export const AFTER_FAILURE_MS = 500;
/** Keeps a caller that waits again at once from spinning against a gateway that is stopping. */
export const WHILE_DRAINING_MS = 200;
/** A longer wait is taken in steps, since a timer can't reach ten years. */
export const MAX_TIMER_MS = 3_600_000;
