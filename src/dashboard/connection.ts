import { Client, JobgateError } from "../client/browser.ts";

const TOKEN_ITEM = "jobgate.token";

const READ_TIMEOUT_SECONDS = 15;

/** Ends in a slash, after any path that a proxy puts before the gateway. */
export const gatewayUrl = new URL(".", location.href).href;

/** Kept for this tab only: it outlives a reload, and is never in an address or sent unasked as a cookie would be. */
export const token = sessionStorage.getItem(TOKEN_ITEM) ?? undefined;

/** For polls. It doesn't retry, since the next poll does. */
export const reader = new Client({ url: gatewayUrl, token, retryFor: 0, timeout: READ_TIMEOUT_SECONDS });

/** For actions. Its timeout is long, since purging millions of jobs takes minutes. The put dialog has its own keys. */
export const writer = new Client({ url: gatewayUrl, token, retryFor: 3, timeout: 900, idempotent: false });

/** For a poll that goes past the client. */
export const withReadTimeout = (signal: AbortSignal): AbortSignal =>
  AbortSignal.any([signal, AbortSignal.timeout(READ_TIMEOUT_SECONDS * 1000)]);

// Both reload the page, so that nothing seen with one token is left for the next.

export async function signIn(candidate: string): Promise<void> {
  // A header can't carry anything else, and `fetch` would fail as if the gateway were down.
  if (!/^[\x20-\x7e]+$/.test(candidate))
    throw new Error("That is not a token. Paste it again, with nothing around it.");
  await new Client({ url: gatewayUrl, token: candidate, retryFor: 0 }).access();
  sessionStorage.setItem(TOKEN_ITEM, candidate);
  location.reload();
}

export function signOut(): void {
  sessionStorage.removeItem(TOKEN_ITEM);
  location.reload();
}

export const codeOf = (error: unknown) => (error instanceof JobgateError ? error.code : undefined);

/** For `catch`: what is not there is an answer, not a failure. */
export function unlessMissing(error: unknown): undefined {
  if (!codeOf(error)?.endsWith("not_found")) throw error;
}
