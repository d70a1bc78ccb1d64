import type { FastifyRequest } from "fastify";
import { forbidden } from "../../access/grant.ts";
import { isLoopback } from "../../input/loopback.ts";

// What keeps web pages out where CORS doesn't: it hides the answer to a beacon, a form or an image, and sends them.

/** Nearly every request has the same, and matching it is 1% of one. */
let lastLoopbackHost: string | undefined;

/** A page can point a name of its own at this machine, and is then of the same origin as the gateway. */
export function checkHost({ raw: { headers } }: FastifyRequest): void {
  const { host } = headers;
  if (host === undefined || host === lastLoopbackHost) return;
  if (!isLoopback(host.replace(/:\d*$/, ""))) {
    throw forbidden(
      "With no token set, Host must be localhost or a loopback address. Set JOBGATE_TOKEN to use another.",
    );
  }
  lastLoopbackHost = host;
}

export function checkOrigin(request: FastifyRequest, allowed: readonly string[]): void {
  const { origin } = request.raw.headers;
  if (origin === undefined || allowed.includes(origin) || allowed.includes("*")) return;
  if (origin === `${request.protocol}://${request.host}`) return;
  throw forbidden(
    "Pages of this origin can't call the gateway. List it in cors.origins or, if it is the gateway's own behind a proxy, set trustProxy.",
  );
}

/** An image, a script or a frame is fetched with no `Origin`. So is a link that a person follows, which is let in. */
export function checkEmbedding({ raw: { headers } }: FastifyRequest): void {
  const site = headers["sec-fetch-site"];
  if (site !== "cross-site" && site !== "same-site") return;
  if (headers.origin !== undefined || headers["sec-fetch-dest"] === "document") return;
  throw forbidden(
    "With no token set, another page can't embed this. List its origin in cors.origins, and add the crossorigin attribute.",
  );
}
