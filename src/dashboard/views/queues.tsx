import type { Counts } from "../../client/browser.ts";
import { Put } from "../actions/put.tsx";
import { type QueuesQuery, states, to } from "../address.ts";
import { Activity } from "../charts/activity.tsx";
import { looking } from "../connection.ts";
import { FirstJob } from "../parts/first-job.tsx";
import { Failure, Loading } from "../parts/notices.tsx";
import { Page } from "../parts/page.tsx";
import { QueueTable } from "../parts/queue-table.tsx";
import type { Depth } from "../parts/tiles.tsx";
import { type Load, usePoll } from "../poll.ts";

interface Listing {
  queues: Counts[];
  depth: Depth;
  unavailable: string[];
  /** More pages are to come. */
  partial: boolean;
}

/** Every page, since the API neither sorts by a count nor searches names. */
const listAll: Load<Listing> = async (signal, showEarly) => {
  let listing: Listing = {
    queues: [],
    depth: { ready: 0, delayed: 0, reserved: 0, buried: 0 },
    unavailable: [],
    partial: true,
  };
  for await (const { queues, unavailable = [], next } of looking.queuePages({ signal })) {
    const depth = { ...listing.depth };
    for (const queue of queues) for (const state of states) depth[state] += queue[state];
    listing = {
      queues: listing.queues.concat(queues),
      depth,
      unavailable: [...new Set([...listing.unavailable, ...unavailable])],
      partial: next !== undefined,
    };
    showEarly(listing);
  }
  return listing;
};

export function QueuesView({ query }: { query: QueuesQuery }) {
  const { data: listing, error } = usePoll(listAll);
  return (
    <Page title="Queues" actions={<Put />}>
      <Failure error={error} />
      {listing?.unavailable.map((backend) => (
        <p key={backend} role="alert" class="notice warning">
          The backend <a href={to.backends()}>{backend}</a> is down, so its queues are not listed or counted.
        </p>
      ))}
      {!listing ? (
        !error && <Loading />
      ) : listing.queues.length === 0 ? (
        listing.unavailable.length === 0 && <FirstJob />
      ) : (
        <>
          <Activity depth={listing.depth} partial={listing.partial} />
          <QueueTable queues={listing.queues} partial={listing.partial} query={query} />
        </>
      )}
    </Page>
  );
}
