import { Put } from "../actions/put.tsx";
import { Facts } from "../parts/facts.tsx";
import { Page } from "../parts/page.tsx";
import { useSession } from "../session.ts";

export function LimitedView() {
  const { allow, queues, key } = useSession().access;
  return (
    <Page title="Limited access" actions={<Put />}>
      <section class="card padded">
        <p>Looking at queues needs a token that is allowed to read, and is not pinned to a key. This one has:</p>
        <Facts
          facts={[
            ["Rights", allow.join(", ")],
            ["Queues", queues.join(", ")],
            ["Key", key],
          ]}
        />
      </section>
    </Page>
  );
}
