import Type from "typebox";
import { states } from "../../backends/job.ts";
import {
  closed,
  count,
  formed,
  oneOf,
  positiveSeconds,
  priority,
  QueueName,
  seconds,
  text,
} from "../../input/fields.ts";

const { Optional, Partial } = Type;

const opaque = (description: string, example: string) =>
  formed(/^[\w.~-]{1,2000}$/, "exactly as the gateway gave it out", { description, examples: [example] });

export const Id = opaque("The job's id.", "1a2b3c");
export const Receipt = opaque("From the reserve that delivered the job.", "r4d5e6");
const Cursor = opaque("The `next` of the page before.", "c7f8");

export const Key = text(200, "Who the job is from or for. Keys of equal priority take turns.", "tenant-7");
export const IdempotencyKey = text(
  200,
  "A repeat within the window (10 minutes by default) adds nothing, even if the job is done.",
  "order-1042",
);
export const Encoding = oneOf(["utf8", "base64"], "How the bytes are spelled.");
export const ContentType = formed(/^[\x20-\x7e\xa0-\xff]{1,255}$/, "1 to 255 printable characters of Latin-1", {
  description: "The media type of the bytes.",
  examples: ["text/plain"],
});

const wait = Optional(seconds("Long-poll up to this many seconds. Default 0.", 300));
const ttr = Optional(positiveSeconds("The reservation's length in seconds. Default: the job's own."));
const onlyKey = Optional(text(200, "Only the jobs of this key.", "tenant-7"));

export const QueueParams = Type.Object({ queue: QueueName });
export const JOB_PATH = "/v1/queues/:queue/jobs/:id";
export const JobParams = Type.Object({ queue: QueueName, id: Id });
export const NoQuery = closed({});

const jobDefaults = {
  priority: Optional(priority("0 is the most urgent. Default 1000.")),
  delay: Optional(seconds("Seconds before the job is ready. Default 0.")),
  ttr: Optional(positiveSeconds("Time to run: how many seconds a reservation lasts. Default 3600.")),
  ttl: Optional(positiveSeconds("Drop the job if it is ready or delayed this many seconds after the put or a kick.")),
  key: Optional(Key),
  maxAttempts: Optional(count("Bury the job instead of delivering it more often than this.")),
  keep: Optional(seconds("Keep the outcome for this many seconds, so that the job can be followed. Default 0.")),
};

export const PutQuery = closed({
  ...jobDefaults,
  unique: Optional(text(200, "Add nothing while a job with this value has not yet been reserved.", "reindex")),
});

export const PutHeaders = Type.Object({ "idempotency-key": Optional(IdempotencyKey) });

export const BatchQuery = closed({
  ...jobDefaults,
  atomic: Optional(Type.Boolean({ description: "`false` lets each job succeed or fail alone. Default `true`." })),
});

export const ReserveQuery = closed({
  wait,
  max: Optional(count("At most this many jobs, and 16 MiB of bodies. Default 1, or 1000 with `round`.", 1000)),
  ttr,
  round: Optional(Type.Boolean({ description: "At most one job of each key." })),
  order: Optional(oneOf(["listed", "turns"], "`listed` (the default) prefers earlier queues; `turns` rotates.")),
});

export const ReserveManyQuery = closed({
  queue: Type.Array(QueueName, { minItems: 1, maxItems: 100, description: "Repeat it for each queue." }),
  ...ReserveQuery.properties,
});

export const ReserveByIdQuery = closed({ ttr });

export const CompleteQuery = closed({ receipt: Receipt });

export const DeleteQuery = closed({
  ...Partial(CompleteQuery).properties,
  force: Optional(Type.Boolean({ description: "Without a receipt: cancel the job even if it is reserved." })),
});

export const BuryQuery = closed({
  receipt: Receipt,
  priority: Optional(priority("A new priority. Default: the job's own.")),
  reason: Optional(text(4096, "Why, for whoever looks at the job later.", "SMTP server refused")),
});

export const ReleaseQuery = closed({
  ...BuryQuery.properties,
  delay: Optional(seconds("Seconds before the job is ready again. Default: the queue's backoff.")),
});

export const TouchQuery = closed({
  receipt: Receipt,
  ttr: Optional(positiveSeconds("The reservation's new length in seconds. Default: its last length.")),
  progress: Optional(Type.Number({ minimum: 0, maximum: 1, description: "How far the work has come." })),
});

export const ResultQuery = closed({ wait });

export const ListQuery = closed({
  limit: Optional(count("At most this many queues. Default 1000.", 1000)),
  cursor: Optional(Cursor),
});

export const PeekQuery = closed({
  state: Optional(oneOf(states, "Default `ready`.")),
  key: onlyKey,
  limit: Optional(count("At most this many jobs, and 16 MiB of bodies. Default 10.", 1000)),
  cursor: Optional(Cursor),
});

export const KickQuery = closed({
  max: Optional(count("At most this many jobs. Default: all.")),
  state: Optional(oneOf(["buried", "delayed"], "Default `buried`.")),
  key: onlyKey,
});

export const PurgeQuery = closed({ state: oneOf(states, "Which jobs to delete."), key: onlyKey });

export const PauseQuery = closed({ for: Optional(positiveSeconds("Seconds. Default: until resumed.")) });

export const MetricsQuery = closed({
  queue: Optional(QueueName),
  depth: Optional(Type.Boolean({ description: "`false` leaves out what must be read from the backends." })),
});
