import { useMemo, useState } from "preact/hooks";
import type { Counts } from "../../client/browser.ts";
import { type QueuesQuery, states, to } from "../address.ts";
import { capitalised, counted, duration, whole } from "../format.ts";
import { Badge } from "./badge.tsx";
import { Blank } from "./notices.tsx";
import { Pager } from "./pager.tsx";

const PAGE_SIZE = 50;

const columns = [
  ...states.map((state) => ({ field: state, label: capitalised(state), show: whole })),
  { field: "waiting", label: "Waiters", show: whole },
  { field: "oldestReadyAge", label: "Oldest ready", show: duration },
] as const;

/** `queues` come in the order of their names. */
export function QueueTable({ queues, query, partial }: { queues: Counts[]; query: QueuesQuery; partial: boolean }) {
  const { filter = "" } = query;
  const sort = columns.find(({ field }) => field === query.sort)?.field;
  const found = useMemo(() => {
    const part = filter.trim().toLowerCase();
    const fitting = queues.filter(({ name }) => name.toLowerCase().includes(part));
    return sort ? fitting.sort((a, b) => (b[sort] ?? 0) - (a[sort] ?? 0)) : fitting;
  }, [queues, filter, sort]);
  const pages = Math.ceil(found.length / PAGE_SIZE);
  const page = Math.max(1, Math.min(Number.parseInt(query.page ?? "", 10) || 1, pages));
  const toPage = (number: number) => number >= 1 && number <= pages && to.queues({ ...query, page: String(number) });
  const place = pages > 1 ? `, page ${page} of ${whole(pages)}` : "";

  return (
    <section class="card" aria-label="Queues">
      <div class="toolbar">
        <Filter filter={filter} onChange={(text) => location.replace(to.queues({ filter: text, sort }))} />
      </div>
      {found.length === 0 ? (
        <Blank title={`No queue's name contains “${filter}”`} />
      ) : (
        <table class="queues">
          <thead>
            <tr>
              <th aria-sort={sort ? undefined : "ascending"}>
                <a href={to.queues({ filter })}>Queue</a>
              </th>
              <th class="minor">Backend</th>
              {columns.map(({ field, label }) => (
                <th key={field} class={`figure ${field}`} aria-sort={field === sort ? "descending" : undefined}>
                  <a href={to.queues({ filter, sort: field })}>{label}</a>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {found.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE).map((queue) => (
              <QueueRow key={`${queue.backend} ${queue.name}`} queue={queue} />
            ))}
          </tbody>
        </table>
      )}
      <Pager
        summary={counted(found.length, "queue") + (partial ? " so far" : place)}
        steps={[
          ["Previous", toPage(page - 1)],
          ["Next", toPage(page + 1)],
        ]}
      />
    </section>
  );
}

/** The address follows a keystroke a moment later, and a render in between must not take that keystroke back. */
function Filter({ filter, onChange }: { filter: string; onChange(text: string): void }) {
  const [typed, setTyped] = useState<string>();
  return (
    <input
      type="search"
      aria-label="Filter queues"
      placeholder="Filter queues"
      value={typed ?? filter}
      onBlur={() => setTyped(undefined)}
      onInput={({ currentTarget: { value } }) => {
        setTyped(value);
        onChange(value);
      }}
    />
  );
}

function QueueRow({ queue }: { queue: Counts }) {
  // Every address with this name leads to the backend that it is routed to, and so to other jobs than these.
  const stranded = queue.routed === false;
  return (
    <tr>
      <th scope="row">
        {stranded ? queue.name : <a href={to.queue(queue.name)}>{queue.name}</a>}{" "}
        {queue.paused && <Badge tone="warning">paused</Badge>} {stranded && <Badge tone="bad">routed elsewhere</Badge>}
      </th>
      <td class="minor">{queue.backend}</td>
      {columns.map(({ field, label, show }) => {
        const value = queue[field];
        const text = value || field !== "oldestReadyAge" ? show(value ?? 0) : "–";
        return (
          <td key={field} data-label={label} class={`figure ${field} ${value ? "" : "zero"}`}>
            {field === "buried" && value && !stranded ? (
              <a href={to.queue(queue.name, { state: field })}>{text}</a>
            ) : (
              text
            )}
          </td>
        );
      })}
    </tr>
  );
}
