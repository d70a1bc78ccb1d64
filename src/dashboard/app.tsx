import type { Access } from "../client/browser.ts";
import { type Address, to, useAddress } from "./address.ts";
import { codeOf, looking, token } from "./connection.ts";
import { Masthead } from "./parts/masthead.tsx";
import { Blank, Failure, Loading } from "./parts/notices.tsx";
import { Page } from "./parts/page.tsx";
import { Toast } from "./parts/toast.tsx";
import { usePoll } from "./poll.ts";
import { mayBrowse, SessionContext } from "./session.ts";
import { BackendsView } from "./views/backends.tsx";
import { JobView } from "./views/job.tsx";
import { LimitedView } from "./views/limited.tsx";
import { QueueView } from "./views/queue.tsx";
import { QueuesView } from "./views/queues.tsx";
import { SignInView } from "./views/sign-in.tsx";

const SESSION_REST_MS = 5000;

export function App() {
  const address = useAddress();
  // Polled, because a token can expire or be withdrawn while the page is open.
  const { data: access, error } = usePoll((signal) => looking.access({ signal }), [], SESSION_REST_MS);
  const browses = access !== undefined && mayBrowse(access);
  const backends = usePoll(
    async (signal) => (browses ? looking.backends({ signal }) : undefined),
    [browses],
    SESSION_REST_MS,
  );

  if (codeOf(error) === "unauthorized") return <SignInView refusal={token === undefined ? undefined : error} />;
  return (
    <>
      <Masthead view={address.view} backends={backends.data} browses={browses} stale={error !== undefined} />
      <main>
        {access ? (
          <SessionContext.Provider value={{ access, backends: backends.data }}>
            {viewOf(address, access, backends.error)}
          </SessionContext.Provider>
        ) : error ? (
          <Failure error={error} />
        ) : (
          <Loading />
        )}
      </main>
      <Toast />
    </>
  );
}

function viewOf(address: Address, access: Access, backendsError: Error | undefined) {
  if (address.view === "job" && access.allow.includes("read")) {
    return <JobView key={to.job(address.queue, address.id)} {...address} />;
  }
  if (!mayBrowse(access)) return <LimitedView />;
  if (address.view === "queues") return <QueuesView query={address.query} />;
  if (address.view === "queue") return <QueueView key={address.queue} {...address} />;
  if (address.view === "backends") return <BackendsView error={backendsError} />;
  return (
    <Page title="Not found">
      <Blank title="Nothing is at this address">
        <a href={to.queues()}>See all queues</a>
      </Blank>
    </Page>
  );
}
