import type { Counts } from "../../client/browser.ts";
import { to } from "../address.ts";
import { counted, whole } from "../format.ts";
import { Badge } from "../parts/badge.tsx";
import { ExactTime } from "../parts/facts.tsx";
import { useRights } from "../session.ts";
import { isOutboxStuck } from "./outbox.ts";

// Why a queue's jobs are not moving.

const limits = {
  concurrency: "as many jobs are in work as its concurrency allows",
  rate: "it delivers them no faster than its rate",
  keyRate: "their keys are at the rate for each key",
  keyConcurrency: "their keys have as many jobs in work as each may",
};

/** A limit that holds jobs back does its job, so it is not among these. */
export function needsAttention(counts: Counts): boolean {
  const { buried, paused, push, stranded, routed } = counts;
  return Boolean(buried || paused || push || stranded !== undefined || routed === false || isOutboxStuck(counts));
}

export function QueueBadges({ counts }: { counts: Counts }) {
  return (
    <span class="badges">
      {counts.paused && <Badge tone="warning">paused</Badge>}
      {counts.throttled && <Badge>held back</Badge>}
      {counts.push && <Badge tone="bad">push failing</Badge>}
      {counts.stranded !== undefined && <Badge tone="bad">stranded</Badge>}
      {isOutboxStuck(counts) && <Badge tone="bad">outbox stuck</Badge>}
    </span>
  );
}

export function QueueNotices({ counts }: { counts: Counts }) {
  const { name, backend, paused, pausedUntil, throttled, heldBy, push, stranded, outbox = 0 } = counts;
  const admin = useRights("admin");
  return (
    <>
      {push && (
        <section class="notice bad" aria-label="Push endpoint">
          <h2>The push endpoint is failing</h2>
          <p>
            It began <ExactTime at={push.failingSince} />. The last error:
          </p>
          <pre>{push.lastError}</pre>
        </section>
      )}
      {stranded !== undefined && (
        <section class="notice bad" aria-label="Stranded jobs">
          <h2>{stranded > 0 ? counted(stranded, "job") : "Its settings are"} stranded on another backend</h2>
          <p>
            The rules now send this queue to {backend}, and what it had before has stayed behind, where no worker gets
            it.{" "}
            {admin ? (
              <>
                <code>jobgate migrate '{name}'</code> moves it over.
              </>
            ) : (
              "An admin can migrate it."
            )}
          </p>
        </section>
      )}
      {isOutboxStuck(counts) && (
        <section class="notice bad" aria-label="Outbox">
          <h2>The outbox is not draining: it holds {whole(outbox)}</h2>
          <p>
            Follow-ups, moves or ticks are waiting for a queue that is full or down. They are not lost, and go on by
            themselves once it takes them.
          </p>
        </section>
      )}
      {paused && (
        <section class="notice warning" aria-label="Pause">
          It takes puts and hands out nothing{" "}
          {pausedUntil ? (
            <>
              until its pause ends <ExactTime at={pausedUntil} />
            </>
          ) : (
            "until it is resumed."
          )}
        </section>
      )}
      {throttled && !paused && (
        <section class="notice plain" aria-label="Held back">
          Ready jobs are held back{heldBy && `: ${limits[heldBy]}`}. <a href={to.policy(name)}>See the policy</a>
        </section>
      )}
    </>
  );
}
