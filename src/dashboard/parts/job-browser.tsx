import { useLayoutEffect, useState } from "preact/hooks";
import type { Counts } from "../../client/browser.ts";
import { KickAll, Purge } from "../actions/sweeps.tsx";
import { type JobsQuery, type State, states, to } from "../address.ts";
import { looking } from "../connection.ts";
import { capitalised, compact, counted } from "../format.ts";
import { usePoll } from "../poll.ts";
import { useFeatures, useRight } from "../session.ts";
import { JobDetails } from "./job-details.tsx";
import { JobTable } from "./job-table.tsx";
import { Blank, Failure, Loading } from "./notices.tsx";
import { Pager } from "./pager.tsx";

const PAGE_SIZE = 20;

/** A queue's jobs, by state and key, one page at a time however many there are. */
export function JobBrowser({ counts, query, muted }: { counts: Counts; query: JobsQuery; muted: boolean }) {
  const queue = counts.name;
  const features = useFeatures(counts.backend);
  const offered: readonly State[] = features.includes("states") ? states : ["ready"];
  const state = offered.find((name) => name === query.state) ?? "ready";
  const { key, cursor } = query;
  const { data: page, error } = usePoll(
    (signal) => looking.peek(queue, { state, key, cursor, limit: PAGE_SIZE, signal }),
    [queue, state, key, cursor],
  );
  const selection = { queue, state, jobKey: key, count: counts[state] };
  const operable = useRight("admin") && (key === undefined ? counts[state] > 0 : Boolean(page?.jobs.length));

  function summary(shown: number): string {
    if (!features.includes("pages")) return "This backend shows only the next job.";
    return key === undefined ? `${shown} of ${counted(Math.max(shown, counts[state]), "job")}` : counted(shown, "job");
  }

  return (
    <section class="card browser" aria-label="Jobs">
      {offered.length > 1 && (
        <nav class="tabs" aria-label="States">
          {offered.map((name) => (
            <a
              key={name}
              href={to.queue(queue, { state: name, key })}
              aria-current={name === state ? "page" : undefined}
            >
              {capitalised(name)} {key === undefined && <small>{compact(counts[name])}</small>}
            </a>
          ))}
        </nav>
      )}
      <div class="toolbar">
        {offered.length === 1 && <h2>Next job</h2>}
        {features.includes("key") && (
          <Lookup label="Filter by key" value={key} toHref={(text) => to.queue(queue, { state, key: text })} />
        )}
        {features.includes("byId") && (
          <Lookup label="Find by id" toHref={(id) => id.trim() && to.job(queue, id.trim())} />
        )}
        {operable && (
          // The key closes an open dialog if Back or Forward changes what it would act on.
          <div class="row" key={to.queue(queue, { state, key })}>
            {features.includes("kick") && <KickAll {...selection} />}
            <Purge {...selection} />
          </div>
        )}
      </div>
      {!muted && <Failure error={error} />}
      {!page ? (
        !error && <Loading />
      ) : page.jobs.length === 0 ? (
        <Blank title={emptyTitle(state, query, page.next !== undefined || counts[state] > 0)} />
      ) : features.includes("byId") ? (
        <JobTable jobs={page.jobs} state={state} />
      ) : (
        <JobDetails key={page.jobs[0]!.id} job={page.jobs[0]!} />
      )}
      {page && (page.jobs.length > 0 || cursor || page.next) && (
        <Pager
          summary={summary(page.jobs.length)}
          steps={[
            ["First", cursor && to.queue(queue, { state, key })],
            ["Next", page.next && to.queue(queue, { state, key, cursor: page.next })],
          ]}
        />
      )}
    </section>
  );
}

function emptyTitle(state: State, { key, cursor }: JobsQuery, othersExist: boolean): string {
  if (cursor !== undefined) return `No ${state} jobs on this page`;
  if (key !== undefined) return `No ${state} jobs with the key “${key}”`;
  return othersExist ? `No ${state} jobs that this gateway can show` : `No ${state} jobs`;
}

function Lookup({ label, value = "", toHref }: { label: string; value?: string; toHref(text: string): string }) {
  const [typed, setTyped] = useState(value);
  useLayoutEffect(() => setTyped(value), [value]);
  function go(text: string): void {
    const href = toHref(text);
    if (href) location.assign(href);
  }
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      enterkeyhint="search"
      autocapitalize="off"
      value={typed}
      onKeyDown={({ key, currentTarget }) => key === "Enter" && go(currentTarget.value)}
      onInput={({ currentTarget }) => {
        setTyped(currentTarget.value);
        if (value && currentTarget.value === "") go("");
      }}
    />
  );
}
