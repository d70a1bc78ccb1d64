import { gatewayUrl, token } from "../connection.ts";
import { useSession } from "../session.ts";
import { Blank } from "./notices.tsx";

export function FirstJob() {
  const { queues } = useSession().access;
  const queue = queues.includes("*") ? "emails" : queues[0]!.replaceAll("*", "emails");
  const url = `${gatewayUrl}v1/queues/${encodeURIComponent(queue)}/jobs`.replaceAll("'", "%27");
  const authorization = token === undefined ? "" : ' -H "Authorization: Bearer $JOBGATE_TOKEN"';
  return (
    <section class="card">
      <Blank title="No queues yet">
        <p>A queue exists by being used. Put a job, and its queue appears here.</p>
        <pre class="command">{`curl${authorization} -d 'hello' '${url}'`}</pre>
        <a href={`${gatewayUrl}docs`}>Explore the API</a>
      </Blank>
    </section>
  );
}
