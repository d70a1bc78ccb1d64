import { to } from "../address.ts";
import { useSession } from "../session.ts";
import { Alert } from "./notices.tsx";

/** `missing` completes "so its …". */
export function BackendsDown({ names = [], missing }: { names: string[] | undefined; missing: string }) {
  return names.map((name) => (
    <Alert key={name} tone="warning">
      The backend <a href={to.backends()}>{name}</a> is down, so its {missing}.
    </Alert>
  ));
}

/** Above all, that a backend keeps jobs only in memory. With none named, the warnings of all. */
export function BackendWarnings({ backend }: { backend?: string }) {
  const { backends = [] } = useSession();
  return backends
    .filter(({ name, warning }) => warning && name === (backend ?? name))
    .map(({ name, warning }) => (
      <section key={name} class="notice warning" aria-label={`Warning about ${name}`}>
        <h2>
          Jobs on <a href={to.backends()}>{name}</a> are at risk
        </h2>
        <p>{warning}</p>
      </section>
    ));
}
