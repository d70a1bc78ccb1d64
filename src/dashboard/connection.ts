import { Client, JobgateError } from "../client/browser.ts";

const TOKEN_ITEM = "jobgate.token";

/** Ends in a slash, after any path that a proxy puts before the gateway. */
export const gatewayUrl = new URL(".", location.href).href;

/** Kept for this tab only: it outlives a reload, and is never in an address or sent unasked as a cookie would be. */
export const token = sessionStorage.getItem(TOKEN_ITEM) ?? undefined;

/** Fails at once, since the next poll is the retry. */
export const looking = new Client({ url: gatewayUrl, token, retryFor: 0, timeout: 15 });

/** Patient, since purging millions of jobs takes minutes. */
export const acting = new Client({ url: gatewayUrl, token, retryFor: 3, timeout: 900 });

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
