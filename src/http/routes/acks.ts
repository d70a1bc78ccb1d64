import type { FastifyRequest } from "fastify";
import Type from "typebox";
import type { Settle } from "../../backends/backend.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import type { Queue } from "../../gateway/queue.ts";
import { type Settlement, toSettle } from "../../gateway/settlement.ts";
import { MAX_BATCH_BYTES, oneOf } from "../../input/fields.ts";
import { checker } from "../../input/validation.ts";
import { itemsOf, naming } from "../batches.ts";
import { bytesOf, decode } from "../bodies.ts";
import type { Peers } from "../peers.ts";
import { invalid, resultOf } from "../problems.ts";
import type { App } from "../route.ts";
import { ItemResults } from "../schemas/answers.ts";
import { Acks, acks } from "../schemas/bodies.ts";
import { json, problems } from "../schemas/responses.ts";
import type { Ack, ItemResult, ProblemDetails } from "../types.ts";

const DONE: ItemResult = { status: 204 };

const schema = {
  operationId: "settleMany",
  tags: ["Working"],
  summary: "Acknowledge, release, bury or touch up to 1000 jobs",
  description: "Each job succeeds or fails alone. A malformed item refuses the whole request.",
  body: Acks,
  response: { 200: json("Each job's result, in order.", ItemResults), ...problems("too_large") },
};

const actions = Object.keys(acks) as (keyof typeof acks)[];
const checkAction = checker(Type.Object({ action: Type.Optional(oneOf(actions, "")) }), invalid);
const checks = new Map(actions.map((action) => [action, checker(acks[action], invalid)]));

interface Entry {
  ack: Ack;
  settlement: Settlement;
  result: ItemResult;
}

/** The entries for one queue that one gateway holds. */
interface Group {
  queue: Queue;
  holder: string | undefined;
  entries: Entry[];
  items: Settle[];
}

export function ackRoutes(app: App, gateway: Gateway, peers: Peers): void {
  function groupsOf(request: FastifyRequest, entries: Entry[]): Iterable<Group> {
    const groups = new Map<string, Group>();
    for (const entry of entries) {
      try {
        request.grant.check("work", entry.ack.queue);
        const queue = gateway.queue(entry.ack.queue);
        const item = toSettle(queue, entry.settlement);
        const holder = peers.holderOf(request, queue, item.receipt);
        const name = holder ? `${queue.name} ${holder}` : queue.name;
        if (!groups.has(name)) groups.set(name, { queue, holder, entries: [], items: [] });
        const group = groups.get(name)!;
        group.entries.push(entry);
        group.items.push(item);
      } catch (error) {
        entry.result = resultOf(error);
      }
    }
    return groups.values();
  }

  async function settle(request: FastifyRequest, { queue, holder, entries, items }: Group): Promise<ItemResult[]> {
    const answer =
      holder && (await peers.passOn(holder, request, JSON.stringify({ jobs: entries.map(({ ack }) => ack) })));
    if (!answer) return (await queue.settle(items)).map((refusal) => (refusal ? resultOf(refusal) : DONE));
    const { results, status, code, detail }: ProblemDetails & { results?: ItemResult[] } = JSON.parse(`${answer.body}`);
    return results ?? entries.map(() => ({ status, code, detail }));
  }

  app.post("/v1/acks", { schema, config: { needs: "work" }, bodyLimit: MAX_BATCH_BYTES }, async (request) => {
    const entries = itemsOf(bytesOf(request), 'Send {"jobs": [{"queue", "id", "receipt"}]}.').map(readEntry);
    request.grant.spend(entries.length, 1);
    const settling = [...groupsOf(request, entries)].map(async (group) => {
      const results = await settle(request, group).catch((error) => group.entries.map(() => resultOf(error)));
      for (const [index, entry] of group.entries.entries()) entry.result = results[index]!;
    });
    await Promise.all(settling);
    return { results: entries.map(({ result }) => result) };
  });
}

function readEntry(item: unknown, index: number): Entry {
  const place = `jobs[${index}]`;
  try {
    const ack: Ack = checks.get(checkAction(item, place).action ?? "delete")!(item, place);
    if (!("result" in ack)) {
      if ("encoding" in ack || "contentType" in ack)
        throw invalid("encoding and contentType describe a result. Add one.");
      return { ack, settlement: ack as Settlement, result: DONE };
    }
    const result = { body: decode(ack.result!, ack.encoding, "result"), contentType: ack.contentType ?? "" };
    return { ack, settlement: { ...ack, result }, result: DONE };
  } catch (error) {
    throw naming(error, index, place);
  }
}
