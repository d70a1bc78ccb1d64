import { isIP, type LookupFunction } from "node:net";
import type { Agent } from "undici";
import type { Config } from "../config/config.ts";
import { isLoopback } from "../input/loopback.ts";
import { isPublicOrWithin, type Network, parseNetwork } from "../input/networks.ts";
import type { Endpoint } from "./endpoint.ts";
import { Resolver } from "./resolver.ts";

const LOOPBACK = ["127.0.0.0/8", "::1"].map((text) => parseNetwork(text)!);
const NONE: Network[] = [];
const CONNECT_TIMEOUT_MS = 10_000;
/** However long an endpoint offers to keep an idle connection. */
const MAX_IDLE_MS = 30_000;

const notAllowed = (host: string): string =>
  `${host} has no address that is public or within pushNetworks. Add its range to that setting, or set push in the file.`;

/** The connections to endpoints. Those to a URL that came over the API never share with those to a trusted one. */
export class Connections {
  readonly #resolver = new Resolver();
  /** By the networks that they may reach besides the public ones. */
  readonly #agents = new Map<Network[] | "any", Promise<Agent>>();

  constructor(private readonly config: Config) {}

  /** Why an endpoint's URL is refused, where that can be told without looking up a name. */
  refusalOf({ isTrusted, host }: Endpoint): string | undefined {
    return isTrusted || isIP(host) === 0 || isPublicOrWithin(host, this.#networks()) ? undefined : notAllowed(host);
  }

  agentFor({ isTrusted }: Endpoint): Promise<Agent> {
    const networks = isTrusted ? "any" : this.#networks();
    if (!this.#agents.has(networks)) this.#agents.set(networks, this.#createAgent(networks));
    return this.#agents.get(networks)!;
  }

  async close(): Promise<void> {
    await Promise.all(Array.from(this.#agents.values(), async (agent) => (await agent).destroy()));
  }

  /** Whoever can call a gateway that has no tokens on loopback can reach loopback anyway. A reload may add tokens. */
  #networks(): Network[] {
    const { pushNetworks, tokens, host } = this.config;
    return pushNetworks ?? (tokens.length === 0 && isLoopback(host) ? LOOPBACK : NONE);
  }

  async #createAgent(networks: Network[] | "any"): Promise<Agent> {
    // The addresses that are judged are those that are connected to, so a name can't change in between.
    const lookup: LookupFunction = (host, _, found) => {
      this.#resolver.resolve(host).then(
        (addresses) => {
          const allowed = addresses.filter(({ address }) => networks === "any" || isPublicOrWithin(address, networks));
          found(allowed.length > 0 ? null : new Error(notAllowed(host)), allowed);
        },
        (error) => found(error, []),
      );
    };
    // Loaded here, so that a gateway with no push doesn't pay for it at its start.
    const { Agent } = await import("undici");
    return new Agent({
      connect: { lookup, autoSelectFamily: true, timeout: CONNECT_TIMEOUT_MS },
      keepAliveMaxTimeout: MAX_IDLE_MS,
      // Each exchange has one deadline of its own.
      headersTimeout: 0,
      bodyTimeout: 0,
    });
  }
}
