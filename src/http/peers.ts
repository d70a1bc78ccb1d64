import type { FastifyRequest } from "fastify";
import type { Result } from "../errors/problem.ts";
import type { Queue } from "../gateway/queue.ts";
import { type Peers as Gateways, PASSED_ON, type PeerAnswer } from "../peers/peers.ts";
import { type Entry, settleAtHolders } from "../peers/settle.ts";

/** Passes requests on, as they came, to the gateways that hold their reservations. */
export class Peers {
  constructor(private readonly gateways: Gateways) {}

  /** No request is passed on twice. */
  holderOf(request: FastifyRequest, queue: Queue, receipt: string): string | undefined {
    return request.raw.headers[PASSED_ON] ? undefined : this.gateways.holderOf(queue, receipt);
  }

  passOn(peer: string, request: FastifyRequest, body: Buffer | string): Promise<PeerAnswer | undefined> {
    const { method, url: path, bodyType: contentType, headers } = request;
    return this.gateways.passOn(peer, { method, path, authorization: headers.authorization, contentType, body });
  }

  settle({ raw: { headers } }: FastifyRequest, queue: Queue, entries: Entry[]): Promise<Result<undefined>[]> {
    if (headers[PASSED_ON]) return queue.settle(entries.map(({ item }) => item));
    return settleAtHolders(this.gateways, queue, entries, headers.authorization);
  }
}
