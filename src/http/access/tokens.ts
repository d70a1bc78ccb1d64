import { createHmac, hash } from "node:crypto";
import { createDecoder, createSigner, createVerifier, TokenError } from "fast-jwt";
import type { TokenSettings } from "../../config/schema.ts";
import { Problem } from "../../errors/problem.ts";
import { invalid } from "../problems.ts";
import type { MintedToken, TokenRequest } from "../types.ts";
import { forbidden, Grant, type Scope } from "./grant.ts";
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
const unknown = (): Problem =>
  unauthorized("This gateway knows neither the token nor one that minted it. Check it against the configuration.");

/** The configured tokens, and those minted from them. */
export class Tokens {
  readonly #configured = new Map<string, Grant>();
  readonly #makers = new Map<string, Maker>();
  readonly #verified = new Map<string, Grant>();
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
    const minted = this.#verified.get(digest) ?? this.#verify(token, digest);
    if (minted.isExpired()) throw expired();
    return minted;
  }

  mint(maker: Grant, { allow, queues, key, allKeys, expiresIn = 900 }: TokenRequest): MintedToken {
    const sign = this.#makers.get(maker.name)?.sign;
    if (!sign) throw forbidden("This gateway has no token to mint from, and needs none. Set JOBGATE_TOKEN or tokens.");
    if (maker.maker) throw forbidden("A minted token can't mint. Use a configured one.");
    if (key !== undefined && allKeys) throw invalid("key and allKeys contradict each other. Send one of them.");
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
    // The signer takes whole seconds only.
    const exp = Math.ceil(Date.now() / 1000 + expiresIn);
    const token = sign({ iss: maker.name, allow, queues, key, exp });
    return { token, expiresAt: new Date(exp * 1000).toISOString() };
  }

  #verify(token: string, digest: string): Grant {
    try {
      const maker = this.#makers.get(this.#decode(token).iss);
      if (!maker) throw unknown();
      const { allow, queues, key, exp } = maker.verify(token);
      const verified = maker.grant.minted({ allow, queues, key }, exp * 1000);
      if (this.#verified.size >= MAX_REMEMBERED) this.#verified.clear();
      this.#verified.set(digest, verified);
      return verified;
    } catch (error) {
      throw error instanceof TokenError && error.code === TokenError.codes.expired ? expired() : unknown();
    }
  }
}
