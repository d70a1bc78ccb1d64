import type { ComponentChildren } from "preact";
import type { Outcome, State } from "../states.ts";

/** Each is a class that sets a colour. */
export type Tone = State | Outcome | "good" | "warning" | "bad" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}
