import { STATUS_CODES } from "node:http";
import { type Code, Problem } from "../errors/problem.ts";

export type FormatProblem = (problem: Problem) => { contentType: string; body: string };

const TRAILING_BYTES: [Code, string] = [
  "invalid_request",
  "What came is not an HTTP/1.1 request. If it is the rest of a body, Content-Length must count bytes, not characters.",
];

const known: Record<string, [Code, string]> = {
  ERR_HTTP_REQUEST_TIMEOUT: ["request_timeout", "The request didn't arrive whole within limits.requestTimeout."],
  HPE_INVALID_EOF_STATE: ["invalid_request", "The connection ended before the request was whole."],
  HPE_HEADER_OVERFLOW: ["too_large", "The URL and headers are over the limit of 96 KiB."],
  HPE_INVALID_METHOD: TRAILING_BYTES,
  HPE_CLOSED_CONNECTION: TRAILING_BYTES,
};

/** The whole HTTP message that refuses what Node's parser couldn't read. */
export function refusalOfUnreadable(errorCode: string, format: FormatProblem): string {
  const problem = new Problem(
    ...(known[errorCode] ?? [
      "invalid_request",
      `The request is not valid HTTP/1.1 (${errorCode}). Percent-encode spaces and all beyond ASCII in the URL.`,
    ]),
  );
  const { contentType, body } = format(problem);
  return [
    `HTTP/1.1 ${problem.status} ${STATUS_CODES[problem.status]}`,
    "Connection: close",
    `Content-Type: ${contentType}`,
    `Content-Length: ${Buffer.byteLength(body)}`,
    "",
    body,
  ].join("\r\n");
}
