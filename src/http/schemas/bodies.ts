import Type from "typebox";
import { closed, formed, MAX_BATCH_JOBS, oneOf, positiveSeconds, QueueName, scope } from "../../input/fields.ts";
import {
  BuryQuery,
  CompleteQuery,
  ContentType,
  Encoding,
  Id,
  IdempotencyKey,
  Key,
  PutQuery,
  ReleaseQuery,
  TouchQuery,
} from "./parameters.ts";

const { Optional } = Type;

// A raw reserve gives these back as headers, so they hold nothing that a header can't.
export const Meta = Type.Unsafe<Record<string, string>>({
  type: "object",
  description: "Notes on the job, up to 4 kB in all: a type, a trace id.",
  propertyNames: formed(/^[\w!#$%&'*+.^`|~-]+$/, "letters, digits and the punctuation of a header's name", {}),
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what it refuses
  additionalProperties: formed(/^[^\x00-\x08\x0a-\x1f\x7f]*$/, "a string without control characters", {}),
  examples: [{ type: "welcome" }],
});

export const BatchJob = closed({
  body: Type.String({
    description: "Always a string, so that no number in it is re-spelled.",
    "x-rule":
      "a string, so that no number in it is re-spelled. To send JSON values as they are, put one on each line as application/x-ndjson",
  }),
  encoding: Optional(Encoding),
  contentType: Optional(ContentType),
  meta: Optional(Meta),
  idempotencyKey: Optional(IdempotencyKey),
  ...PutQuery.properties,
});

export const Batch = closed(
  { jobs: Type.Array(BatchJob, { maxItems: MAX_BATCH_JOBS }) },
  { examples: [{ jobs: [{ body: "hello" }, { body: "AAE=", encoding: "base64", priority: 1 }] }] },
);

const held = { queue: QueueName, id: Id };

/** An item of `/v1/acks`, by its action. */
export const acks = {
  delete: closed({
    ...held,
    action: Optional(oneOf(["delete"], "The default.")),
    ...CompleteQuery.properties,
    result: Optional(Type.String({ description: "The job's result, kept if it was put with `keep`." })),
    encoding: Optional(Encoding),
    contentType: Optional(ContentType),
  }),
  release: closed({ ...held, action: oneOf(["release"], "Back to the queue."), ...ReleaseQuery.properties }),
  bury: closed({ ...held, action: oneOf(["bury"], "Set aside until kicked."), ...BuryQuery.properties }),
  touch: closed({ ...held, action: oneOf(["touch"], "Restart the clock."), ...TouchQuery.properties }),
};

export const Ack = Type.Union([acks.delete, acks.release, acks.bury, acks.touch]);

export const Acks = closed(
  { jobs: Type.Array(Ack, { maxItems: MAX_BATCH_JOBS }) },
  { examples: [{ jobs: [{ queue: "emails", id: "1a2b3c", receipt: "r4d5e6" }] }] },
);

export const TokenRequest = closed(
  {
    ...scope,
    key: Optional(Key),
    allKeys: Optional(Type.Boolean({ description: "Lets a token without a `key` have more than `put`." })),
    expiresIn: Optional(positiveSeconds("Seconds. Default 900.", 24 * 3600)),
  },
  { examples: [{ allow: ["put", "read"], queues: ["thumbnails"], key: "user-42" }] },
);

export const Bytes = Type.String({ format: "binary", description: "Any bytes, under any media type or none." });
