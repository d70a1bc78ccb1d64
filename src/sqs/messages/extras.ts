import type { ExtraAttributes } from "./meta.ts";

/** What a job keeps of its message beyond the body, the meta and the key. */
export interface MessageExtras extends ExtraAttributes {
  traceHeader?: string;
  deduplicationId?: string;
  sequenceNumber?: string;
}
