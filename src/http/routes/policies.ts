import Type from "typebox";
import type { Grant } from "../../access/grant.ts";
import { PolicySettings, policySettings } from "../../config/policy-schema.ts";
import { withoutSecrets } from "../../config/push-schema.ts";
import { invalid, Problem } from "../../errors/problem.ts";
import type { Gateway } from "../../gateway/gateway.ts";
import { editPolicy, readPolicy } from "../../gateway/policies/editing.ts";
import type { Resolved } from "../../gateway/policies/policies.ts";
import { closed } from "../../input/fields.ts";
import { checker } from "../../input/validation.ts";
import type { Push } from "../../push/push.ts";
import { jsonOf } from "../bodies.ts";
import type { App } from "../route.ts";
import { QueueParams } from "../schemas/parameters.ts";
import { PolicyChanges, QueuePolicy } from "../schemas/policies.ts";
import { json, nothing, problems } from "../schemas/responses.ts";

const POLICY = "/v1/queues/:queue/policy";
const ADVICE = 'Send settings, such as {"maxAttempts": 5}.';
const admin = { needs: "admin" } as const;
const common = { tags: ["Policies"], params: QueueParams };
const changed = { 200: json("The policy as it is now.", QueuePolicy), ...problems("unsupported") };

const getSchema = {
  ...common,
  operationId: "getPolicy",
  summary: "Read a queue's policy",
  description:
    "What is stored, and what is in force once the file's rules and the defaults are added. `[hidden]` stands for each secret.",
  response: { 200: json("The policy.", QueuePolicy), ...problems() },
};

const putSchema = {
  ...common,
  operationId: "putPolicy",
  summary: "Replace a queue's stored policy",
  description: "It holds on every gateway within a second. 0 or `false` lifts a limit that a rule of the file sets.",
  body: { ...PolicySettings, examples: [{ maxAttempts: 5 }] },
  response: changed,
};

const patchSchema = {
  ...common,
  operationId: "patchPolicy",
  summary: "Change some settings of a queue's stored policy",
  description: "Each setting given is replaced whole, and `null` removes it.",
  body: PolicyChanges,
  response: changed,
};

const deleteSchema = {
  ...common,
  operationId: "deletePolicy",
  summary: "Remove a queue's stored policy",
  description: "The file's rules and the defaults apply again.",
  response: { 204: nothing("The queue has no stored policy."), ...problems("unsupported") },
};

const checkSettings = checker(PolicySettings, invalid);
const anyValues = Object.fromEntries(Object.keys(policySettings).map((name) => [name, Type.Optional(Type.Unknown())]));
const checkNames = checker(closed(anyValues), invalid);

export function policyRoutes(app: App, gateway: Gateway, push: Push): void {
  app.get(POLICY, { schema: getSchema, config: { needs: "read" } }, async ({ params }) =>
    showPolicy(await readPolicy(gateway, gateway.queue(params.queue))),
  );

  app.put(POLICY, { schema: putSchema, config: admin }, async (request) => {
    const settings = checkSettings(jsonOf(request, ADVICE));
    checkWriter(request.grant, settings);
    if (settings.push) push.check(settings.push);
    return showPolicy(await editPolicy(gateway, gateway.queue(request.params.queue), () => settings));
  });

  app.patch(POLICY, { schema: patchSchema, config: admin }, async (request) => {
    const changes = checkNames(jsonOf(request, ADVICE));
    const settings = checkSettings(withoutNulls(changes));
    checkWriter(request.grant, settings);
    if (settings.push) push.check(settings.push);
    const queue = gateway.queue(request.params.queue);
    return showPolicy(await editPolicy(gateway, queue, (stored) => withoutNulls({ ...stored, ...changes })));
  });

  app.delete(POLICY, { schema: deleteSchema, config: admin }, async ({ params, grant }, reply) => {
    checkWriter(grant, {});
    await editPolicy(gateway, gateway.queue(params.queue), () => undefined);
    return reply.code(204).send();
  });
}

function withoutNulls(settings: object): PolicySettings {
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== null));
}

function checkWriter(grant: Grant, { deadLetter }: PolicySettings): void {
  // A policy would outlast the token.
  if (grant.maker) throw new Problem("forbidden", "A minted token can't change a policy. Use a configured token.");
  if (deadLetter) grant.check("put", deadLetter);
}

function showPolicy({ stored = {}, settings, sources }: Resolved): Type.Static<typeof QueuePolicy> {
  const shown = (policy: PolicySettings): PolicySettings =>
    policy.push ? { ...policy, push: withoutSecrets(policy.push) } : policy;
  return { stored: shown(stored), effective: shown(settings), sources };
}
