import type { FastifyRequest } from "fastify";
import type { Config } from "../../config/config.ts";
import { isLoopback } from "../../loopback.ts";
import { Problem } from "../../problem.ts";
import { Grant } from "./grant.ts";
import type { Tokens } from "./tokens.ts";

const everything = new Grant("", { allow: ["admin"], queues: ["*"] });

const forbidden = (detail: string): Problem => new Problem("forbidden", detail);

/** The one check that every request passes, before its body is read. It sets the request's grant. */
export function createGuard(config: Config, tokens: Tokens): (request: FastifyRequest) => void {
  const open = config.tokens.length === 0;
  const onLoopback = isLoopback(config.host);

  /** With no token to ask for, a web page must be kept out by where it is from, and by the name that it used. */
  function checkPage(request: FastifyRequest): void {
    const { host, origin } = request.raw.headers;
    if (onLoopback && host !== undefined && !isLoopback(host.replace(/:\d*$/, ""))) {
      throw forbidden(
        "With no token set, Host must be localhost or a loopback address. Set JOBGATE_TOKEN to use another.",
      );
    }
    if (origin === undefined || config.origins.includes(origin)) return;
    if (origin === `${request.protocol}://${request.host}`) return;
    throw forbidden(
      "With no token set, pages of other origins can't call this gateway. List the origin in cors.origins.",
    );
  }

  function identify(request: FastifyRequest, inQuery: unknown): Grant {
    const header = request.raw.headers.authorization;
    if (header !== undefined && /^bearer /i.test(header)) return tokens.grantOf(header.slice(7).trim());
    if (typeof inQuery !== "string") {
      throw new Problem("unauthorized", "This needs a token. Send the header Authorization: Bearer TOKEN.");
    }
    const grant = tokens.grantOf(inQuery);
    if (grant.maker) return grant;
    throw new Problem("unauthorized", "URLs end up in logs, so access_token takes only minted tokens. Use the header.");
  }

  return (request) => {
    const inQuery = takeAccessToken(request);
    if (open) checkPage(request);
    const { needs, keepsToKey } = request.routeOptions.config;
    if (needs === "nothing" || request.is404) return;
    if (needs === undefined) throw forbidden("This route declares no need, so it is closed.");
    const grant = open ? everything : identify(request, inQuery);
    request.grant = grant;
    if (open) return;
    if (grant.key !== undefined && !keepsToKey) {
      throw forbidden("A token pinned to a key can only put, and look at or cancel single jobs of that key.");
    }
    const need = typeof needs === "function" ? needs(request) : needs;
    if (need !== "token" && need !== "nothing") grant.check(need, (request.params as { queue?: string }).queue);
    grant.spend(1);
  };
}

/** Takes it out of the query, which no route's schema then has to allow for. */
function takeAccessToken(request: FastifyRequest): unknown {
  const query = request.query as { access_token?: unknown };
  const token = query.access_token;
  if (token !== undefined) delete query.access_token;
  return token;
}
