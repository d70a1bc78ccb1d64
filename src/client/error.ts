import type { Code } from "../errors/problem.ts";

/** The API's codes, and two for answers that never came from a gateway. */
export type ErrorCode = Code | "unreachable" | "bad_answer";

/** A problem as the gateway words it, alone or as one result of a batch. */
export interface Refusal {
  code: ErrorCode;
  detail?: string;
  status?: number;
  ids?: (string | null)[];
  item?: number;
  reason?: string;
  retryAfter?: number;
}

export class JobgateError extends Error {
  override name = "JobgateError";
  declare readonly code: ErrorCode;
  /** Left out when there was no answer. */
  declare readonly status?: number;
  /** What is known of a batch that failed part-way: `null` for each job not known to be stored. */
  declare readonly ids?: (string | null)[];
  /** The position, in its batch, of the job that was refused. */
  declare readonly item?: number;
  /** Why the job was buried. */
  declare readonly reason?: string;
  /** Seconds. */
  declare readonly retryAfter?: number;

  constructor({ detail, ...fields }: Refusal, options?: ErrorOptions) {
    super(detail, options);
    Object.assign(this, fields);
  }
}

export const invalid = (detail: string) => new JobgateError({ code: "invalid_request", detail });

/** The request may have taken effect. A 5xx without a code of the API's comes from a proxy, which can't tell. */
export function isInDoubt(error: unknown): boolean {
  if (!(error instanceof JobgateError)) return false;
  const { code, status = 0 } = error;
  return code === "outcome_unknown" || code === "internal_error" || (code === "bad_answer" && status >= 500);
}

/** Nothing was done, and the same request may succeed later. */
export function isTemporary(error: unknown): boolean {
  if (!(error instanceof JobgateError)) return false;
  const { code, status } = error;
  return code === "unreachable" || status === 408 || status === 429 || (status === 503 && code !== "bad_answer");
}

/** Another try may succeed, if the request is safe to repeat. */
export const mayRecover = (error: unknown) => isTemporary(error) || isInDoubt(error);

/** The receipt no longer holds its job. */
export const isJobLost = (error: unknown) => hasCode(error, "stale_receipt") || hasCode(error, "job_not_found");

export const hasCode = (error: unknown, code: ErrorCode) => error instanceof JobgateError && error.code === code;
