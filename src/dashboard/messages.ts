import { type ErrorCode, JobgateError } from "../client/browser.ts";
import { capitalised } from "./format.ts";

// The API words its errors for programmers: it names headers, parameters and receipts. These are for an operator.

const sentences: Partial<Record<ErrorCode, string>> = {
  unreachable: "The gateway doesn't answer.",
  bad_answer: "The gateway doesn't answer, though a proxy before it does.",
  unauthorized: "The token is wrong, has expired or has been withdrawn.",
  forbidden: "Your token doesn't allow this.",
  rate_limited: "Your token has made too many requests. Wait a moment.",
  job_not_found: "The job is gone: it has been completed, deleted or moved.",
  job_reserved: "A worker has taken the job, so nothing was changed.",
  queue_full: "The queue is full. Try again once workers have taken some jobs.",
  overloaded: "The gateway is too busy. Try again in a moment.",
  outcome_unknown: "The answer was lost.",
};

/** `labels` has what a form calls its fields, by their names in the API. */
export function explain(error: Error, labels: Map<string, string> = new Map()): string {
  if (!(error instanceof JobgateError)) return error.message;
  const { code, message } = error;
  if (code === "backend_unavailable") return message.replace(/ Nothing was done.*/, "");
  if (message.startsWith("cursor ")) return "This page of the list doesn't exist. Go to the first one.";
  // A refusal of a value opens with the name of its parameter.
  const relabelled = message.replace(/^(?:jobs\[0\]\.)?([\w.]+)(?:\[\d+\])?/, (_, name) => labels.get(name) ?? name);
  return sentences[code] ?? capitalised(relabelled);
}
