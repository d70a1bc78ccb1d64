import type { Socket } from "node:net";
import type { Grant } from "./grant.ts";

interface Shown {
  header: string;
  /** Where the part that can't be guessed begins: of a minted token, that is its signature. */
  secretAt: number;
  grant: Grant;
}

/** Each connection's last good `Authorization`. It seldom changes, and looking a token up is 3% of a request. */
export class Regulars {
  readonly #last = new WeakMap<Socket, Shown>();

  grantOf(connection: Socket, header: string): Grant | undefined {
    const last = this.#last.get(connection);
    return last && hasSecretOf(last, header) && header === last.header && !last.grant.isExpired()
      ? last.grant
      : undefined;
  }

  remember(connection: Socket, header: string, grant: Grant): void {
    this.#last.set(connection, { header, secretAt: grant.maker ? header.lastIndexOf(".") : 0, grant });
  }
}

/**
 * Takes the same time wherever the secrets differ, since a proxy sends many callers over one connection.
 * `timingSafeEqual` needs buffers, and with them it costs as much as the lookup.
 */
function hasSecretOf({ header, secretAt }: Shown, offered: string): boolean {
  if (offered.length !== header.length) return false;
  let difference = 0;
  for (let at = secretAt; at < header.length; at++) difference |= offered.charCodeAt(at) ^ header.charCodeAt(at);
  return difference === 0;
}
