/** The states that the counts have, in the order in which the page shows them. */
export const states = ["ready", "delayed", "pending", "reserved", "buried"] as const;
export type State = (typeof states)[number];

/** How a job can end. One that was put with `keep` is listed under its outcome for that long. */
export const outcomes = ["completed", "cancelled", "dropped"] as const;
export type Outcome = (typeof outcomes)[number];

export const hasEnded = (state: State | Outcome): state is Outcome => outcomes.includes(state as Outcome);

export const isKickable = (state: State | Outcome): state is Exclude<State, "ready"> =>
  state !== "ready" && !hasEnded(state);

export const isMovable = (state: State | Outcome): state is "ready" | "delayed" | "buried" =>
  state === "ready" || state === "delayed" || state === "buried";

/** How many jobs are in each state. A count that is not known is left out. */
export type Depth = Partial<Record<State, number>>;
