import type { Job } from "../../client/browser.ts";
import { Body } from "../bodies/body.tsx";
import { duration } from "../format.ts";
import { Facts, Time } from "./facts.tsx";
import { Statistics } from "./statistics.tsx";

export function JobDetails({ job }: { job: Job }) {
  const facts = factsOf(job);
  const buried = job.state === "buried";
  return (
    <div class="job">
      {job.reason && (
        <section class={`notice ${buried ? "bad" : "warning"}`} aria-label="Reason">
          <h2>{buried ? "Why it was buried" : "Why it last failed"}</h2>
          <pre>{job.reason}</pre>
        </section>
      )}
      <Body job={job} />
      {facts.some(([, value]) => value !== undefined) && (
        <section class="card padded" aria-label="Details">
          <h2>Details</h2>
          <Facts facts={facts} />
          {job.meta && (
            <>
              <h2>Meta</h2>
              <Facts facts={Object.entries(job.meta)} />
            </>
          )}
          <Statistics stats={job.stats} />
        </section>
      )}
    </div>
  );
}

function factsOf(job: Job): Parameters<typeof Facts>[0]["facts"] {
  const time = (at?: string) => at && <Time at={at} />;
  return [
    ["Key", job.key],
    ["Priority", job.priority],
    ["Attempts", job.attempts],
    ["Progress", job.progress === undefined ? undefined : `${Math.round(job.progress * 100)}%`],
    ["Content type", job.contentType],
    ["Time to run", job.ttr && duration(job.ttr)],
    ["Outcome kept for", job.keep && duration(job.keep)],
    ["Put", time(job.createdAt)],
    [job.state === "delayed" ? "Due" : "Ready", time(job.readyAt)],
    ["Times out", time(job.reservedUntil)],
    ["Buried", time(job.buriedAt)],
  ];
}
