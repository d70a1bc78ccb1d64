import { gatewayUrl, token } from "../connection.ts";
import { Blank } from "../parts/notices.tsx";
import { useSession } from "../session.ts";

export function FirstJob() {
  const { allow, queues } = useSession().access;
  const queue = queues.includes("*") ? "emails" : queues[0]!.replaceAll("*", "emails");
  const url = `${gatewayUrl}v1/queues/${encodeURIComponent(queue)}/jobs`.replaceAll("'", "%27");
  const authorization = token === undefined ? "" : ' -H "Authorization: Bearer $JOBGATE_TOKEN"';
  return (
    <section class="card">
      <Blank title="No queues yet">
        {!queues.includes("*") && <p>Your token sees only the queues {queues.join(", ")}.</p>}
        {allow.includes("put") ? (
          <>
            <p>A queue exists by being used. Put a job, and its queue appears here.</p>
            <pre class="command">{`curl${authorization} -d 'hello' '${url}'`}</pre>
          </>
        ) : (
          <p>A queue appears here once a program uses it.</p>
        )}
        <a href={`${gatewayUrl}docs`}>Explore the API</a>
      </Blank>
    </section>
  );
}
