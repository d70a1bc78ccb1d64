import { createHmac, hash } from "node:crypto";
import { createDecoder, createSigner, createVerifier, TokenError } from "fast-jwt";
import type { TokenSettings } from "../../config/schema.ts";
import { toMs } from "../../fields.ts";
import { Problem } from "../../problem.ts";
import { invalid } from "../problems.ts";
import type { MintedToken, TokenRequest } from "../types.ts";
import { Grant, type Scope } from "./grant.ts";
import { RateLimit } from "./rate-limit.ts";

const MAX_REMEMBERED = 50_000;

interface Claims extends Scope {
  /** The maker's name. */
  iss: string;
  exp: number;
}

interface Maker {
  grant: Grant;
  sign(claims: Claims): string;
  verify(token: string): Claims;
}

/** A token is looked up by its digest alone, so the time that takes says nothing of any token's text. */
const digestOf = (token: string): string => hash("sha256", token, "base64");

const unauthorized = (detail: string): Problem => new Problem("unauthorized", detail);
const expired = (): Problem => unauthorized("The token has expired. Get a new one from whoever minted it.");
const unknown = (): Problem => unauthorized("The token is not one that this gateway knows. Check it for typing slips.");

/** The configured tokens, and those minted from them. */
export class Tokens {
  readonly #configured = new Map<string, Grant>();
  readonly #makers = new Map<string, Maker>();
  readonly #verified = new Map<string, { grant: Grant; expiresAt: number }>();
  readonly #decode = createDecoder();

  constructor(tokens: TokenSettings[]) {
    for (const { name, token, allow, queues = ["*"], rateLimit } of tokens) {
      const grant = new Grant(name, { allow, queues }, rateLimit ? new RateLimit(rateLimit) : undefined);
      // The key comes from the maker's secret, so what it mints works on every gateway that has it, and dies with it.
      const key = createHmac("sha256", token).update("jobgate minted token").digest();
      this.#configured.set(digestOf(token), grant);
      this.#makers.set(name, {
        grant,
        sign: createSigner({ key, algorithm: "HS256", noTimestamp: true }),
        verify: createVerifier({ key, algorithms: ["HS256"], requiredClaims: ["exp"] }),
      });
    }
  }

  grantOf(token: string): Grant {
    const digest = digestOf(token);
    const configured = this.#configured.get(digest);
    if (configured) return configured;
    const { grant, expiresAt } = this.#verified.get(digest) ?? this.#verify(token, digest);
    if (Date.now() >= expiresAt) throw expired();
    return grant;
  }

  mint(maker: Grant, { allow, queues, key, allKeys, expiresIn = 900 }: TokenRequest): MintedToken {
    const forbid = (detail: string): never => {
      throw new Problem("forbidden", detail);
    };
    const sign = this.#makers.get(maker.name)?.sign;
    if (!sign) return forbid("This gateway has no token to mint from, and needs none. Set JOBGATE_TOKEN or tokens.");
    if (maker.maker) forbid("A minted token can't mint. Use a configured one.");
    if (key !== undefined && allKeys) throw invalid("key and allKeys contradict each other. Send one of them.");
    for (const right of allow) {
      maker.check(right);
      if (key !== undefined && right !== "put" && right !== "read")
        forbid("With key, allow may hold only put and read.");
      if (key === undefined && right !== "put" && !allKeys) {
        forbid(`Without key, ${right} reaches everybody's jobs. Pin the token to a key, or say "allKeys": true.`);
      }
    }
    for (const pattern of queues) maker.check(allow[0]!, pattern);
    const expiresAt = Date.now() + toMs(expiresIn);
    const token = sign({ iss: maker.name, allow, queues, key, exp: expiresAt / 1000 });
    return { token, expiresAt: new Date(expiresAt).toISOString() };
  }

  #verify(token: string, digest: string): { grant: Grant; expiresAt: number } {
    try {
      const maker = this.#makers.get(this.#decode(token).iss);
      if (!maker) throw unknown();
      const { allow, queues, key, exp } = maker.verify(token);
      const verified = { grant: maker.grant.minted({ allow, queues, key }), expiresAt: exp * 1000 };
      if (this.#verified.size >= MAX_REMEMBERED) this.#verified.clear();
      this.#verified.set(digest, verified);
      return verified;
    } catch (error) {
      throw error instanceof TokenError && error.code === TokenError.codes.expired ? expired() : unknown();
    }
  }
}
