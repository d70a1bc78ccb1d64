import { JobActions } from "../actions/job.tsx";
import { to } from "../address.ts";
import { codeOf, looking } from "../connection.ts";
import { Badge } from "../parts/badge.tsx";
import { JobDetails } from "../parts/job-details.tsx";
import { Blank, Failure, Loading } from "../parts/notices.tsx";
import { Page } from "../parts/page.tsx";
import { usePoll } from "../poll.ts";

export function JobView({ queue, id }: { queue: string; id: string }) {
  const { data: job, error } = usePoll((signal) => looking.job(queue, id, { signal }), [queue, id]);
  const gone = codeOf(error) === "job_not_found";
  const list = to.queue(queue, { state: gone ? undefined : job?.state });
  return (
    <Page
      title={`Job ${id}`}
      trail={[
        ["Queues", to.queues()],
        [queue, list],
      ]}
      badges={job && <Badge tone={gone ? "plain" : job.state}>{gone ? "gone" : job.state}</Badge>}
      actions={job && !gone && <JobActions job={job} onDeleted={() => location.replace(list)} />}
    >
      {!gone && <Failure error={error} />}
      {gone && job && (
        <p class="notice plain">This job has been acknowledged, deleted or dropped. This is how it was last seen.</p>
      )}
      {gone && !job && (
        <section class="card">
          <Blank title="No such job">
            <p>It has been acknowledged, deleted or dropped, or the id is wrong.</p>
          </Blank>
        </section>
      )}
      {job ? <JobDetails job={job} /> : !error && <Loading />}
    </Page>
  );
}
