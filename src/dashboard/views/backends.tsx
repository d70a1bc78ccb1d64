import type { Backend } from "../../client/browser.ts";
import { Badge } from "../parts/badge.tsx";
import { Facts } from "../parts/facts.tsx";
import { Failure, Loading } from "../parts/notices.tsx";
import { Page } from "../parts/page.tsx";
import { Statistics } from "../parts/statistics.tsx";
import { useSession } from "../session.ts";

const kinds = { embedded: "Embedded store", redis: "Redis", beanstalk: "beanstalkd", kestrel: "Kestrel" };

export function BackendsView({ error }: { error: Error | undefined }) {
  const { backends } = useSession();
  return (
    <Page title="Backends">
      <Failure error={error} />
      {backends?.map((backend) => <BackendCard key={backend.name} backend={backend} />) ?? (!error && <Loading />)}
    </Page>
  );
}

function BackendCard({ backend: { name, kind, up, durable, features, stats } }: { backend: Backend }) {
  const durability = durable ? "Jobs outlive a restart of the server" : "A restart of the server may lose jobs";
  return (
    <section class="card padded" aria-label={name}>
      <div class="row">
        <h2>{name}</h2>
        <Badge tone={up ? "good" : "bad"}>{up ? "up" : "down"}</Badge>
        {up && !durable && <Badge tone="warning">not durable</Badge>}
      </div>
      {!up && <p class="notice bad">Its queues answer 503 until it is back. The gateway's log says why it is down.</p>}
      <Facts
        facts={[
          ["Kind", kinds[kind]],
          ["Durability", up ? durability : undefined],
        ]}
      />
      {features.length > 0 && (
        <ul class="row" aria-label="Features">
          {features.map((feature) => (
            <li key={feature} class="badge plain">
              {feature}
            </li>
          ))}
        </ul>
      )}
      <Statistics stats={stats} />
    </section>
  );
}
