// What both entries export besides their own `Client`.

export type {
  Access,
  Backend,
  Counts,
  Deleted,
  Job,
  JobEvent,
  JobPage,
  MintedToken,
  QueuePage,
  ReservedJob,
  Right,
  Stored,
  TokenRequest,
} from "../http/types.ts";
export type { Held } from "./acks.ts";
export { type Body, bytesOf } from "./bodies.ts";
export type { Payload } from "./client.ts";
export { type ErrorCode, JobgateError } from "./error.ts";
export type { ClientOptions } from "./link.ts";
export type { BatchOptions, NewJob, PutOptions } from "./puts.ts";
export { Bury, type Handler, type Run, type Worker, type WorkOptions } from "./worker.ts";
