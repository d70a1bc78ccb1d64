import type { FastifyRequest } from "fastify";
import type { Grant } from "../access/grant.ts";
import { checkPage } from "../serving/pages.ts";
import type { Services } from "../serving/services.ts";
import { SqsError } from "./errors.ts";
import { type Claim, claimOf, readClaim, verify } from "./signature.ts";

const DEFAULT_REGION = "us-east-1";

export interface Caller {
  grant: Grant;
  /** The token, for a request that is passed on to a peer. */
  secret?: string;
  /** Any will do. It only shows in ARNs. */
  region: string;
}

/** Refuses a request that its headers rule out, so that its body is never read. */
export function admit(request: FastifyRequest, { tokens, config }: Services): Claim | undefined {
  if (!tokens.openGrant) {
    const claim = readClaim(request);
    if (!tokens.named(claim.accessKeyId)) throw unknownKey();
    return claim;
  }
  checkPage(request, config);
  const { authorization } = request.raw.headers;
  // A browser follows a link from any page, and here a GET can do all that a POST can.
  if (request.method === "GET" && !authorization?.startsWith("AWS4-")) {
    throw new SqsError("MissingAuthenticationToken", "This port speaks Amazon SQS. Sign a GET with any credentials.");
  }
  return claimOf(authorization);
}

/** The tokens may have been reloaded since the request was admitted. */
export function identify(
  request: FastifyRequest,
  body: Buffer,
  claim: Claim | undefined,
  { tokens }: Services,
): Caller {
  const region = claim?.region || DEFAULT_REGION;
  if (tokens.openGrant) return { grant: tokens.openGrant, region };
  const token = claim && tokens.named(claim.accessKeyId);
  if (!token) throw unknownKey();
  verify(request, body, claim, token.secret);
  return { grant: token.grant, secret: token.secret, region };
}

function unknownKey(): SqsError {
  return new SqsError("InvalidClientTokenId", "The access key id must be the name of a configured token.");
}
