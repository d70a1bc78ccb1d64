import type { ComponentChildren } from "preact";
import { explain } from "../messages.ts";

/** Something that is wrong, or may be, and that an operator should see first. */
export function Alert({ tone, children }: { tone: "warning" | "bad"; children: ComponentChildren }) {
  return (
    <p role="alert" class={`notice ${tone}`}>
      {children}
    </p>
  );
}

export function Failure({ error }: { error: Error | undefined }) {
  return error ? <Alert tone="bad">{explain(error)}</Alert> : null;
}

export function Loading() {
  return <p class="loading">Loading…</p>;
}

/** Stands where there is nothing to show. */
export function Blank({ title, children }: { title: string; children?: ComponentChildren }) {
  return (
    <div class="blank">
      <h2>{title}</h2>
      {children}
    </div>
  );
}
