import type { PolicySettings } from "../../config/policy-schema.ts";
import { retryOnConflict } from "../../gateway/operations/conflicts.ts";
import { policyWrite } from "../../gateway/policies/editing.ts";
import { policyAddress } from "../../gateway/policies/policy-cache.ts";
import { create, remove, update } from "../../gateway/records.ts";
import type { Call } from "../call.ts";
import { noSuchQueue } from "../errors.ts";
import { type Details, detailsAddress } from "./sqs-queue.ts";

/** What is stored of a queue. An edit changes it in place. */
export interface Draft {
  policy: PolicySettings | undefined;
  details: Details | undefined;
}

/** Changes a queue's policy and its details in one step. `edit` is called again if another request came between. */
export async function editQueue(
  { services: { gateway }, directory }: Call,
  name: string,
  edit: (draft: Draft) => void,
): Promise<void> {
  const queue = gateway.queue(name);
  const home = gateway.homeOf(queue, "A queue's attribute or tag");
  const address = detailsAddress(name);
  await retryOnConflict(queue, "record policy", async () => {
    const [policy, details] = await Promise.all([policyAddress(name), address].map((at) => home.mount.getRecord(at)));
    const draft: Draft = { policy: policy && JSON.parse(policy.value), details: details && JSON.parse(details.value) };
    edit(draft);
    const value = JSON.stringify(draft.details);
    if (JSON.stringify(draft.policy) === policy?.value && value === details?.value) return;
    const write = !draft.details
      ? remove(details ?? address)
      : details
        ? update(details, { value })
        : create(address, value);
    await home.commit({ records: [policyWrite(queue, policy, draft.policy), { ...write, announce: true }] });
  });
  directory.noteChange();
  await gateway.policies.refresh(queue.mount, name);
}

/** Never brings back a queue that another request has just deleted. */
export function editExisting(call: Call, name: string, edit: (draft: Draft) => void): Promise<void> {
  return editQueue(call, name, (draft) => {
    if (!draft.policy && !call.directory.isNamedByRule(name)) throw noSuchQueue(name);
    edit(draft);
  });
}
