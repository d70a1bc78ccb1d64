import type { FastifyRequest } from "fastify";
import type { SqsError } from "../errors.ts";
import type { Members } from "../input.ts";

/** An action's answer, in the shape of the JSON protocol. Members that are `undefined` are left out. */
export type Output = object | undefined;

/** One of the two ways in which SQS's requests and answers are written. */
export interface Protocol {
  readonly contentType: string;
  read(request: FastifyRequest, body: string): { action: string; members: Members };
  write(action: string, output: Output, requestId: string): string;
  writeError(error: SqsError, requestId: string): string;
}
