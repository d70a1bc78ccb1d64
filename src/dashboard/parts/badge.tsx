import type { ComponentChildren } from "preact";
import type { Job } from "../../client/browser.ts";

/** Each is a class that sets a colour. */
export type Tone = Job["state"] | "good" | "warning" | "bad" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ComponentChildren }) {
  return <span class={`badge ${tone}`}>{children}</span>;
}
