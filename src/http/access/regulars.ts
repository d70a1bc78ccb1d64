import type { Socket } from "node:net";
import type { Grant } from "./grant.ts";

/** Each connection's last good `Authorization`. It seldom changes, and looking a token up is 3% of a request. */
export class Regulars {
  readonly #last = new WeakMap<Socket, { header: string; grant: Grant }>();

  grantOf(connection: Socket, header: string): Grant | undefined {
    const last = this.#last.get(connection);
    return last && isSame(header, last.header) && !last.grant.isExpired() ? last.grant : undefined;
  }

  remember(connection: Socket, header: string, grant: Grant): void {
    this.#last.set(connection, { header, grant });
  }
}

/**
 * Takes the same time wherever the two differ, since a proxy sends many callers over one connection.
 * `timingSafeEqual` needs buffers, and with them it costs as much as the lookup.
 */
function isSame(one: string, other: string): boolean {
  if (one.length !== other.length) return false;
  let difference = 0;
  for (let at = 0; at < one.length; at++) difference |= one.charCodeAt(at) ^ other.charCodeAt(at);
  return difference === 0;
}
