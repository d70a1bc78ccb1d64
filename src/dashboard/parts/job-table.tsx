import type { Job } from "../../client/browser.ts";
import { JobActions } from "../actions/job.tsx";
import { type State, to } from "../address.ts";
import { whole } from "../format.ts";
import { useRight } from "../session.ts";
import { Time } from "./facts.tsx";

const PREVIEW_CHARACTERS = 200;

const times = {
  ready: ["Put", "createdAt"],
  delayed: ["Due", "readyAt"],
  reserved: ["Times out", "reservedUntil"],
  buried: ["Buried", "buriedAt"],
} as const;

export function JobTable({ jobs, state }: { jobs: Job[]; state: State }) {
  const admin = useRight("admin");
  const [timeLabel, timeField] = times[state];
  const keyed = jobs.some(({ key }) => key !== undefined);
  return (
    <table class="jobs">
      <thead>
        <tr>
          <th>Job</th>
          <th class="preview">Body</th>
          {keyed && <th>Key</th>}
          <th class="figure">Priority</th>
          <th class="figure">Attempts</th>
          <th class="figure">{timeLabel}</th>
          {admin && <th aria-label="Actions" />}
        </tr>
      </thead>
      <tbody>
        {jobs.map((job) => (
          <tr key={job.id}>
            <th scope="row">
              <a href={to.job(job.queue, job.id)}>{job.id}</a>
            </th>
            <td class="preview">
              <Preview job={job} />
              {job.reason && <p class="bad">{job.reason.slice(0, PREVIEW_CHARACTERS)}</p>}
            </td>
            {keyed && (
              <td class="key" data-label="Key">
                {job.key ? <a href={to.queue(job.queue, { state, key: job.key })}>{job.key}</a> : "–"}
              </td>
            )}
            <td class="figure" data-label="Priority">
              {job.priority ?? "–"}
            </td>
            <td class="figure" data-label="Attempts">
              {job.attempts === undefined ? "–" : whole(job.attempts)}
            </td>
            <td class="figure" data-label={timeLabel}>
              {job[timeField] ? <Time at={job[timeField]} /> : "–"}
            </td>
            {admin && (
              <td class="actions">
                <JobActions job={job} />
              </td>
            )}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Preview({ job: { body, encoding } }: { job: Job }) {
  if (body === "") return <i>empty</i>;
  return encoding === "base64" ? <i>binary</i> : <code>{body.slice(0, PREVIEW_CHARACTERS)}</code>;
}
