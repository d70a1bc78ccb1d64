import { until } from "../support/servers.ts";
import { hour, instant } from "./clock.ts";

// On beanstalkd and Kestrel the driver ends a reservation by a timer of its own, not at the start of the next call.

/** Such a timer may fire in the middle of a call, so only a call about a single job may set one that is `instant`. */
export function withoutRacingTimers(step) {
  const field = step.do === "reserve" ? "asks" : "items";
  const parts = step[field];
  if (!parts || (parts.length === 1 && !(parts[0].max > 1))) return step;
  return { ...step, [field]: parts.map((part) => (part.ttrMs === instant ? { ...part, ttrMs: hour } : part)) };
}

export function awaitTimers(queue, model) {
  const haveFired = async () => (await queue.counts()).reserved <= model.inState("reserved").length;
  return until(haveFired, "reservations to run out");
}
