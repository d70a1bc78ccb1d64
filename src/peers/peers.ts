import type { Agent, Dispatcher } from "undici";
import type { Config } from "../config/config.ts";
import { Problem } from "../errors/problem.ts";
import type { Queue } from "../gateway/queue.ts";

/** The header that marks a request as another gateway's. */
export const PASSED_ON = "jobgate-passed-on";
const CONNECT_TIMEOUT_MS = 2000;

/** A request of the HTTP API, which goes with its caller's own token. */
export interface PeerRequest {
  method: string;
  path: string;
  authorization: string | undefined;
  contentType: string | undefined;
  body: Buffer | string;
}

export interface PeerAnswer {
  status: number;
  headers: Record<string, string | string[]>;
  body: Buffer;
}

/** On beanstalkd and Kestrel only the gateway that holds a reservation can settle it, so others pass requests on. */
export class Peers {
  readonly #origins: Map<string, string>;
  readonly #timeoutMs: number;
  #agent: Promise<Agent> | undefined;

  constructor({ peers, gatewayId, backends }: Config) {
    this.#origins = new Map(Object.entries(peers).filter(([id]) => id !== gatewayId));
    this.#timeoutMs = Math.max(...backends.map(({ options }) => options.timeoutMs)) + 1000;
  }

  /** The configured peer that issued a receipt, if any did. */
  holderOf(queue: Queue, receipt: string): string | undefined {
    if (this.#origins.size === 0) return undefined;
    const holder = queue.mount.backend.holderOf?.(receipt);
    return holder !== undefined && this.#origins.has(holder) ? holder : undefined;
  }

  /**
   * Gives nothing if the peer refuses connections. Its reservations have then ended with it, and the caller settles
   * the job as it would any whose reservation has ended.
   */
  async passOn(peer: string, request: PeerRequest): Promise<PeerAnswer | undefined> {
    this.#agent ??= import("undici").then(({ Agent }) => new Agent({ connectTimeout: CONNECT_TIMEOUT_MS }));
    const { method, path, authorization, contentType, body } = request;
    try {
      const answer = await (await this.#agent).request({
        origin: this.#origins.get(peer),
        path,
        method,
        headers: { authorization, "content-type": contentType, [PASSED_ON]: "true" },
        body,
        signal: AbortSignal.timeout(this.#timeoutMs),
      });
      return await read(answer);
    } catch (error) {
      const { code, name, message } = error as NodeJS.ErrnoException;
      if (code === "ECONNREFUSED") return undefined;
      const cause = error instanceof ForeignAnswer ? message : typeof code === "string" ? code : name;
      const failure = `Gateway "${peer}", which holds the reservation, failed (${cause}).`;
      if (/^(UND_ERR_CONNECT_TIMEOUT|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH)$/.test(String(code))) {
        throw new Problem("backend_unavailable", `${failure} Nothing was done; try again shortly.`);
      }
      throw new Problem("outcome_unknown", `${failure} The request may have taken effect.`);
    }
  }

  async close(): Promise<void> {
    await (await this.#agent)?.destroy();
  }
}

/** Such as a proxy's error page or redirect, which a worker must not take for the fate of its job. */
class ForeignAnswer extends Error {}

async function read({ statusCode: status, headers, body }: Dispatcher.ResponseData): Promise<PeerAnswer> {
  const bytes = Buffer.from(await body.arrayBuffer());
  const type = status === 200 ? "application/json" : "application/problem+json";
  if (status !== 204 && !String(headers["content-type"]).startsWith(type)) {
    throw new ForeignAnswer(`its address answered ${status}, and not as a gateway`);
  }
  const kept = Object.entries(headers).filter(([name]) => name === "content-type" || name === "retry-after");
  return { status, headers: Object.fromEntries(kept) as PeerAnswer["headers"], body: bytes };
}
