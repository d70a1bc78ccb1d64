import { createHmac, hash } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { createDecoder, createSigner, createVerifier, TokenError } from "fast-jwt";
import { LRUCache } from "lru-cache";
import type { TokenSettings } from "../config/schema.ts";
import { invalid, Problem } from "../errors/problem.ts";
import { forbidden, Grant, type Scope } from "./grant.ts";
import { RateLimit } from "./rate-limit.ts";

const MAX_VERIFIED = 50_000;

export interface MintRequest extends Scope {
  allKeys?: boolean;
  /** Seconds. */
  expiresIn?: number;
}

interface Claims extends Scope {
  /** The maker's name. */
  iss: string;
  exp: number;
}

/** A token of the configuration. */
interface Configured {
  settings: TokenSettings;
  grant: Grant;
  sign(claims: Claims): string;
  verify(token: string): Claims;
}

/** A token is looked up by its digest alone, so the time that takes says nothing of any token's text. */
const digestOf = (token: string): string => hash("sha256", token, "base64");

const unauthorized = (detail: string): Problem => new Problem("unauthorized", detail);
const expired = (): Problem => unauthorized("The token has expired. Get a new one from whoever minted it.");
const notValid = (): Problem => unauthorized("The token is not valid. Check it against the configuration.");

/** The configured tokens, and those minted from them. */
export class Tokens {
  /** What every caller may do, while no token is configured. */
  openGrant: Grant | undefined;
  #byName = new Map<string, Configured>();
  #byDigest = new Map<string, Grant>();
  /** With `max`, the cache would take room for all its entries at the start. */
  readonly #verified = new LRUCache<string, Grant>({ maxSize: MAX_VERIFIED, sizeCalculation: () => 1 });
  readonly #decode = createDecoder();

  constructor(tokens: TokenSettings[]) {
    this.replace(tokens);
  }

  /** A token whose settings are the same keeps its grant, with its rate limit. All other grants are revoked. */
  replace(tokens: TokenSettings[]): void {
    const before = this.#grants();
    const current = tokens.map((settings) => {
      const known = this.#byName.get(settings.name);
      return known && isDeepStrictEqual(known.settings, settings) ? known : configure(settings);
    });
    this.#byName = new Map(current.map((token) => [token.settings.name, token]));
    this.#byDigest = new Map(current.map(({ settings, grant }) => [digestOf(settings.token), grant]));
    this.#verified.clear();
    if (tokens.length > 0) this.openGrant = undefined;
    else this.openGrant ??= new Grant("", { allow: ["admin"], queues: ["*"] });
    const after = this.#grants();
    for (const grant of before) if (!after.has(grant)) grant.revoke();
  }

  grantOf(token: string): Grant {
    const digest = digestOf(token);
    const configured = this.#byDigest.get(digest);
    if (configured) return configured;
    const minted = this.#verified.get(digest) ?? this.#verify(token, digest);
    if (minted.isExpired()) throw expired();
    return minted;
  }

  /** For a caller that names its token and signs with the secret, instead of sending it. */
  named(name: string): { secret: string; grant: Grant } | undefined {
    const token = this.#byName.get(name);
    return token && { secret: token.settings.token, grant: token.grant };
  }

  mint(maker: Grant, request: MintRequest): { token: string; expiresAt: string } {
    const sign = this.#byName.get(maker.name)?.sign;
    if (this.openGrant) {
      throw forbidden("This gateway has no token to mint from, and needs none. Set JOBGATE_TOKEN or tokens.");
    }
    // The tokens may have been replaced while the request's body was on its way.
    if (!sign || maker.revoked) throw notValid();
    checkMintable(maker, request);
    const { allow, queues, key, expiresIn = 900 } = request;
    // The signer takes whole seconds only.
    const exp = Math.ceil(Date.now() / 1000 + expiresIn);
    const token = sign({ iss: maker.name, allow, queues, key, exp });
    return { token, expiresAt: new Date(exp * 1000).toISOString() };
  }

  #grants(): Set<Grant> {
    return new Set(this.openGrant ? [this.openGrant] : this.#byDigest.values());
  }

  #verify(token: string, digest: string): Grant {
    try {
      const maker = this.#byName.get(this.#decode(token).iss);
      if (!maker) throw notValid();
      const { allow, queues, key, exp } = maker.verify(token);
      const verified = maker.grant.minted({ allow, queues, key }, exp * 1000);
      this.#verified.set(digest, verified);
      return verified;
    } catch (error) {
      throw error instanceof TokenError && error.code === TokenError.codes.expired ? expired() : notValid();
    }
  }
}

function configure(settings: TokenSettings): Configured {
  const { name, token, allow, queues = ["*"], rateLimit } = settings;
  // The key comes from the maker's secret, so what it mints works on every gateway that has it, and dies with it.
  const key = createHmac("sha256", token).update("jobgate minted token").digest();
  return {
    settings,
    grant: new Grant(name, { allow, queues }, rateLimit ? new RateLimit(rateLimit) : undefined),
    sign: createSigner({ key, algorithm: "HS256", noTimestamp: true }),
    verify: createVerifier({ key, algorithms: ["HS256"], requiredClaims: ["exp"] }),
  };
}

function checkMintable(maker: Grant, { allow, queues, key, allKeys }: MintRequest): void {
  if (maker.maker) throw forbidden("A minted token can't mint. Use a configured one.");
  if (key !== undefined && allKeys) {
    throw invalid("key and allKeys contradict each other. Send one of them.");
  }
  for (const right of allow) {
    maker.check(right);
    if (key !== undefined && right !== "put" && right !== "read") {
      throw forbidden("With key, allow may hold only put and read.");
    }
    if (key === undefined && right !== "put" && !allKeys) {
      throw forbidden(
        `Without key, ${right} reaches everybody's jobs. Pin the token to a key, or say "allKeys": true.`,
      );
    }
  }
  for (const pattern of queues) maker.check(allow[0]!, pattern);
}
