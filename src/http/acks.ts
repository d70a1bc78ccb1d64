import type { FastifyRequest } from "fastify";
import Type from "typebox";
import { followUpOf } from "../gateway/flows/put-flow.ts";
import type { Gateway } from "../gateway/gateway.ts";
import { type Settlement, toSettle } from "../gateway/jobs/settlement.ts";
import type { Queue } from "../gateway/queue.ts";
import { decode } from "../input/encoding.ts";
import { closed, oneOf } from "../input/fields.ts";
import { jsonChecker } from "../input/validation.ts";
import type { Entry } from "../peers/settle.ts";
import { naming } from "./batches.ts";
import { FlowList } from "./flows.ts";
import type { Peers } from "./peers.ts";
import { invalid, resultOf } from "./problems.ts";
import { acks } from "./schemas/bodies.ts";
import type { Ack, FlowJob, ItemResult } from "./types.ts";

// A list of settlements, as `/v1/acks` and a reserve take it.

const DONE: ItemResult = { status: 204 };

const actions = Object.keys(acks) as (keyof typeof acks)[];
const checkAction = jsonChecker(Type.Object({ action: Type.Optional(oneOf(actions, "")) }), invalid);
// A wrong follow-up refuses its own item, not the whole list, so it is read later.
const withAnyPut = {
  ...acks,
  delete: closed({ ...acks.delete.properties, put: Type.Optional(Type.Unsafe<FlowJob[]>({})) }),
};
const checks = new Map(actions.map((action) => [action, jsonChecker(withAnyPut[action], invalid)]));

export interface AckEntry {
  ack: Ack;
  settlement: Settlement;
  result: ItemResult;
}

/** The entries for one queue. */
interface Group {
  queue: Queue;
  entries: AckEntry[];
  items: Entry[];
}

/** Refuses the whole list if an item is malformed. `list` is what an error calls it. */
export function readAcks(items: unknown[], list: string): AckEntry[] {
  return items.map((item, index) => {
    const place = `${list}[${index}]`;
    try {
      return readEntry(item, place);
    } catch (error) {
      throw naming(error, index, place);
    }
  });
}

function readEntry(item: unknown, place: string): AckEntry {
  const ack: Ack = checks.get(checkAction(item, place).action ?? "delete")!(item, place);
  if (!("result" in ack)) {
    if ("encoding" in ack || "contentType" in ack)
      throw invalid("encoding and contentType describe a result. Add one.");
    return { ack, settlement: ack as Settlement, result: DONE };
  }
  const result = { body: decode(ack.result!, ack.encoding, "result"), contentType: ack.contentType ?? "" };
  return { ack, settlement: { ...ack, result }, result: DONE };
}

export class Acknowledger {
  constructor(
    private readonly gateway: Gateway,
    private readonly peers: Peers,
  ) {}

  /** Hands each entry to its queue before it returns. Each succeeds or fails alone. */
  async settle(request: FastifyRequest, entries: AckEntry[]): Promise<ItemResult[]> {
    const settling = [...this.#groupsOf(request, entries)].map(async (group) => {
      const results = await this.#settleGroup(request, group).catch((error) =>
        group.entries.map(() => resultOf(error)),
      );
      for (const [index, entry] of group.entries.entries()) entry.result = results[index]!;
    });
    await Promise.all(settling);
    return entries.map(({ result }) => result);
  }

  #groupsOf(request: FastifyRequest, entries: AckEntry[]): Iterable<Group> {
    const groups = new Map<string, Group>();
    for (const entry of entries) {
      try {
        request.grant.check("work", entry.ack.queue);
        const queue = this.gateway.queue(entry.ack.queue);
        const item = toSettle(queue, this.#withFollowUp(request, queue, entry));
        const group = groups.get(queue.name) ?? { queue, entries: [], items: [] };
        groups.set(queue.name, group);
        group.entries.push(entry);
        group.items.push({ item, ack: entry.ack });
      } catch (error) {
        entry.result = resultOf(error);
      }
    }
    return groups.values();
  }

  #withFollowUp({ grant }: FastifyRequest, queue: Queue, { ack, settlement }: AckEntry): Settlement {
    if (!("put" in ack) || ack.put === undefined) return settlement;
    if (!Array.isArray(ack.put)) throw invalid('put must be a list of jobs, such as [{"queue": "…", "body": "…"}].');
    const jobs = new FlowList(this.gateway, grant, ack.put, "put").plan();
    grant.spend(jobs.length);
    return { ...settlement, followUp: followUpOf(this.gateway, queue, jobs) };
  }

  async #settleGroup(request: FastifyRequest, { queue, items }: Group): Promise<ItemResult[]> {
    return (await this.peers.settle(request, queue, items)).map((refusal) => (refusal ? resultOf(refusal) : DONE));
  }
}
