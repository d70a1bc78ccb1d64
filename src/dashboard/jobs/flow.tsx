import { useState } from "preact/hooks";
import type { Job } from "../../client/browser.ts";
import { to } from "../address.ts";
import { whole } from "../format.ts";
import { Badge } from "../parts/badge.tsx";

/** A flow may have a thousand jobs. */
const SHOWN_AT_FIRST = 10;

interface LinkedJob {
  name?: string;
  queue: string;
  id?: string;
  done?: boolean;
}

/** The jobs that one waits for, and those that wait for it. */
export function Flow({ job: { after = [], waitingFor, before = [] } }: { job: Job }) {
  const waiting = new Set(waitingFor);
  const unfinished = after.filter(({ name }) => waiting.has(name));
  const others = after.filter(({ name }) => !waiting.has(name));
  // Only a pending job tells which are done. One that runs may have been kicked.
  const pending = waitingFor !== undefined;
  return (
    <>
      <LinkedJobs
        title={pending ? "Waits for" : "Comes after"}
        count={pending ? `${whole(unfinished.length)} of ${whole(after.length)}` : whole(after.length)}
        jobs={[...unfinished, ...others.map((job) => ({ ...job, done: pending }))]}
      />
      <LinkedJobs title="Waited for by" count={whole(before.length)} jobs={before} />
    </>
  );
}

function LinkedJobs({ title, count, jobs }: { title: string; count: string; jobs: LinkedJob[] }) {
  const [limit, setLimit] = useState(SHOWN_AT_FIRST);
  return jobs.length === 0 ? null : (
    <section class="card padded" aria-label={title}>
      <h2>
        {title} <small>{count}</small>
      </h2>
      <ul class="relatives">
        {jobs.slice(0, limit).map(({ name, queue, id, done }) => (
          <li key={name ?? `${queue} ${id}`}>
            {id ? <a href={to.job(queue, id)}>{name ?? id}</a> : name} <small>on</small>{" "}
            <a href={to.queue(queue)}>{queue}</a> {done && <Badge tone="completed">completed</Badge>}
          </li>
        ))}
      </ul>
      {jobs.length > limit && (
        <button type="button" class="small" onClick={() => setLimit(Infinity)}>
          Show all {whole(jobs.length)}
        </button>
      )}
    </section>
  );
}
