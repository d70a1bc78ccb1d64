import { JobgateError } from "../client/browser.ts";

export const codeOf = (error: unknown) => (error instanceof JobgateError ? error.code : undefined);

/** For `catch`: what is not there is an answer, not a failure. */
export function unlessMissing(error: unknown): undefined {
  if (!codeOf(error)?.endsWith("not_found")) throw error;
}
