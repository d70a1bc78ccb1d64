import type { Counts } from "../../client/browser.ts";
import { QueueActions } from "../actions/queue.tsx";
import { type JobsQuery, to } from "../address.ts";
import { Activity } from "../charts/activity.tsx";
import { looking } from "../connection.ts";
import { duration, whole } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { Facts } from "../parts/facts.tsx";
import { JobBrowser } from "../parts/job-browser.tsx";
import { Failure, Loading } from "../parts/notices.tsx";
import { Page } from "../parts/page.tsx";
import { Statistics } from "../parts/statistics.tsx";
import { usePoll } from "../poll.ts";
import { useFeatures, useSession } from "../session.ts";

export function QueueView({ queue, query }: { queue: string; query: JobsQuery }) {
  const { data, error } = usePoll((signal) => looking.counts(queue, { signal }), [queue]);
  // What is offered depends on the backend's features.
  const counts = useSession().backends && data;
  const features = useFeatures(counts?.backend);
  return (
    <Page
      title={queue}
      trail={[["Queues", to.queues()]]}
      badges={counts?.paused && <Badge tone="warning">paused</Badge>}
      actions={counts && <QueueActions counts={counts} />}
    >
      <Failure error={error} />
      {counts ? (
        <>
          <Summary counts={counts} keyed={features.includes("key")} />
          <Activity
            queue={queue}
            depth={counts}
            states={features.includes("bury") ? undefined : ["ready", "reserved"]}
          />
          <JobBrowser counts={counts} query={query} muted={error !== undefined} />
          <Statistics stats={counts.stats} />
        </>
      ) : (
        !error && <Loading />
      )}
    </Page>
  );
}

function Summary({ counts, keyed }: { counts: Counts; keyed: boolean }) {
  return (
    <div class="summary">
      <Facts
        facts={[
          ["Backend", counts.backend],
          ["Waiters", whole(counts.waiting)],
          ["Oldest ready", counts.oldestReadyAge ? duration(counts.oldestReadyAge) : undefined],
          ["Keys with a ready job", keyed ? whole(counts.keys) : undefined],
          ["Dropped", counts.dropped > 0 ? whole(counts.dropped) : undefined],
        ]}
      />
    </div>
  );
}
