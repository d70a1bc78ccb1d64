import type { Payload } from "../backends/job.ts";
import type { Endpoint } from "./endpoint.ts";
import type { Answer } from "./exchange.ts";

const MIN_SNOOZE_MS = 1000;
const MAX_SNOOZE_MS = 3_600_000;
/** More is searched for secrets than is shown, so that none is cut in two first. */
const SEARCHED_BYTES = 16 * 1024;
const SHOWN_CHARACTERS = 200;

/** What an endpoint's answer means for the job. */
export type Verdict =
  | { outcome: "acknowledged"; result?: Payload }
  | { outcome: "snoozed"; reason: string; delayMs: number }
  | { outcome: "released" | "buried" | "gone"; reason: string };

export type Outcome = Verdict["outcome"];

export function verdictOf(answer: Answer | Error, endpoint: Endpoint, wantsResult: boolean): Verdict {
  if (answer instanceof Error) return failure(`The endpoint gave no answer: ${causeOf(answer, endpoint)}`);
  const { status, headers, body, cut } = answer;
  if (status < 300) {
    if (!wantsResult || cut === "too long") return { outcome: "acknowledged" };
    if (cut) return failure(`The endpoint answered ${status}, but its result broke off: ${causeOf(cut, endpoint)}`);
    return { outcome: "acknowledged", result: { body, contentType: contentTypeOf(headers["content-type"]) } };
  }
  const start = oneLine(endpoint.redact(body.toString("utf8", 0, SEARCHED_BYTES)));
  const reason = `The endpoint answered ${status}${start ? `: ${start}` : "."}`;
  if (status === 422) return { outcome: "buried", reason };
  if (status === 410) return { outcome: "gone", reason };
  const delayMs = status === 429 || status === 503 ? retryAfterMs(headers["retry-after"]) : undefined;
  return delayMs === undefined ? failure(reason) : { outcome: "snoozed", reason, delayMs };
}

const failure = (reason: string): Verdict => ({ outcome: "released", reason });

/** Where a name has several addresses, each has an error of its own. */
function causeOf(error: Error, endpoint: Endpoint): string {
  const { message } = error instanceof AggregateError ? error.errors[0] : error;
  return oneLine(endpoint.redact(message));
}

function oneLine(text: string): string {
  return text
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()
    .slice(0, SHOWN_CHARACTERS)
    .toWellFormed();
}

function contentTypeOf(header: string | string[] | undefined): string {
  return typeof header === "string" && /^[\x20-\x7e]{1,255}$/.test(header) ? header : "";
}

/** The header holds seconds or a date. */
function retryAfterMs(header: string | string[] | undefined): number | undefined {
  const [text = ""] = [header ?? []].flat();
  const ms = /^\s*-?\d+(\.\d+)?\s*$/.test(text) ? Number(text) * 1000 : Date.parse(text) - Date.now();
  return Number.isNaN(ms) ? undefined : Math.round(Math.min(Math.max(ms, MIN_SNOOZE_MS), MAX_SNOOZE_MS));
}
