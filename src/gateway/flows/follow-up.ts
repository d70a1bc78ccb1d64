import { isRefusal, queueFull } from "../../backends/refusals.ts";
import type { Delete } from "../../backends/store.ts";
import { asProblem, type Result } from "../../errors/problem.ts";
import { waitForRelay } from "../calls/settler.ts";
import type { Gateway } from "../gateway.ts";
import { isOnePut, type Outgoing, positionsByQueue } from "../outbox/message.ts";
import { entryFor, relay } from "../outbox/outbox.ts";
import type { Queue } from "../queue.ts";
import { written } from "../records.ts";

/** The acknowledgement of a job, and the jobs that are to be put if and only if it succeeds. */
export interface FollowUp {
  ack: Delete;
  jobs: Outgoing[];
}

/** Each succeeds or fails alone. All are handed to the queue before this returns. */
export async function acknowledgeWith(
  gateway: Gateway,
  queue: Queue,
  followUps: FollowUp[],
): Promise<Result<undefined>[]> {
  const relays: Promise<unknown>[] = [];

  async function store(source: Queue, { ack, jobs }: FollowUp): Promise<undefined> {
    if (source === queue && jobs[0]!.queue === queue.name && isOnePut(jobs)) {
      try {
        await queue.commit({ records: [], deletes: [ack], put: jobs.map(({ job }) => job) });
        return;
      } catch (error) {
        if (!isRefusalOfPut(error)) throw error;
      }
    }
    checkCanEverFit(gateway, jobs);
    const entry = entryFor(source, { jobs }, "followUp");
    await source.commit({ records: [entry], deletes: [ack] });
    // An entry that can't be relayed now is tried again when it falls due, and any failure is logged then.
    relays.push(relay(gateway, written(entry), source.mount).catch(() => {}));
  }

  /** A worker may have had its job since before the queue was routed here. */
  async function storeWhereLeft(followUp: FollowUp, error: unknown): Promise<Result<undefined>> {
    if (!isRefusal(error, "job_not_found", "stale_receipt")) return asProblem(error);
    for (const former of await gateway.stranded.formerQueues(queue)) {
      if (!former.mount.backend.store) continue;
      const result = await store(former, followUp).catch(asProblem);
      if (result?.code !== "job_not_found") return result;
    }
    return error;
  }

  const results = await Promise.all(
    followUps.map((followUp) => store(queue, followUp).catch((error) => storeWhereLeft(followUp, error))),
  );
  // Whoever looks right after the answer then finds the jobs in their queues.
  if (relays.length > 0) await waitForRelay(Promise.all(relays));
  return results;
}

/** These must not keep a job from being acknowledged, so its follow-ups wait in the outbox instead. */
function isRefusalOfPut(error: unknown): boolean {
  return ["queue_full", "backend_full", "idempotency_conflict"].includes(asProblem(error).code);
}

function checkCanEverFit(gateway: Gateway, jobs: Outgoing[]): void {
  for (const [name, { length }] of positionsByQueue(jobs)) {
    const { maxLength } = gateway.queue(name).policy;
    if (maxLength > 0 && length > maxLength) throw queueFull(maxLength, length);
  }
}
