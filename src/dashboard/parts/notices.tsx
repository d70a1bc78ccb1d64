import type { ComponentChildren } from "preact";

export function Failure({ error }: { error: Error | undefined }) {
  return error ? (
    <p role="alert" class="notice bad">
      {error.message}
    </p>
  ) : null;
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
