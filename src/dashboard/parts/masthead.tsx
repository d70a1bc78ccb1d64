import type { Backend } from "../../client/browser.ts";
import { type Address, to } from "../address.ts";
import { gatewayUrl, signOut, token } from "../connection.ts";
import icon from "../icon.svg";
import { Badge } from "./badge.tsx";

interface Props {
  view: Address["view"];
  backends: Backend[] | undefined;
  browses: boolean;
  stale: boolean;
}

export function Masthead({ view, backends = [], browses, stale }: Props) {
  const down = backends.filter(({ up }) => !up).length;
  return (
    <header class="masthead">
      <a class="brand" href={to.queues()}>
        <img src={icon} alt="" width={24} height={24} />
        jobgate
      </a>
      <nav aria-label="Main">
        {browses && (
          <>
            <a href={to.queues()} aria-current={view.startsWith("queue") || view === "job" ? "page" : undefined}>
              Queues
            </a>
            <a href={to.backends()} aria-current={view === "backends" ? "page" : undefined}>
              Backends {down > 0 && <Badge tone="bad">{down} down</Badge>}
            </a>
          </>
        )}
        <a href={`${gatewayUrl}docs`}>API</a>
      </nav>
      <span role="status" class={`dotted ${stale ? "bad" : "good"}`}>
        {stale ? "Not updating" : "Live"}
      </span>
      {token !== undefined && (
        <button type="button" class="small" onClick={signOut}>
          Sign out
        </button>
      )}
    </header>
  );
}
