import type { Problem, Result } from "../../errors/problem.ts";
import type { NewJob, Payload, Stored } from "../job.ts";
import { queueFull, refusal } from "../refusals.ts";
import { idOf } from "./ids.ts";

// The scripts' answers, other than jobs. Each script's opening comment describes its own.

/** The scripts number these from 1. */
const refusals = ["job_not_found", "stale_receipt", "job_reserved", "not_kickable"] as const;
/** Only a put is refused so. The number after it is an idempotency conflict. */
const QUEUE_FULL = 5;

export const readRefusal = (code: number): Problem | undefined =>
  code === 0 ? undefined : refusal(refusals[code - 1]!);

export function readStored(answer: Buffer, groups: NewJob[][], maxLength: number): Result<Stored[]>[] {
  let at = 0;
  return groups.map((group) => {
    const code = answer[at++]!;
    if (code !== 0) {
      const item = answer.readUInt32BE(at);
      at += 4;
      return code === QUEUE_FULL ? queueFull(maxLength, group.length) : refusal("idempotency_conflict", item);
    }
    const stored: Stored[] = [];
    for (; stored.length < group.length; at += 17) {
      const duplicate = answer[at] === 1;
      const count = answer.readUInt32BE(at + 1);
      const timeHex = answer.toString("hex", at + 5, at + 11);
      const first = answer.readUIntBE(at + 11, 6);
      for (let index = 0; index < count; index++) stored.push({ id: idOf(timeHex, first + index), duplicate });
    }
    return stored;
  });
}

export type Refused = [position: number, code: number][];

export function readSettled(refused: Refused, count: number): Result<undefined>[] {
  const results = new Array<Result<undefined>>(count).fill(undefined);
  for (const [position, code] of refused) results[position] = readRefusal(code);
  return results;
}

export function readResult(result: Buffer): Payload {
  const bodyAt = 1 + result[0]!;
  return { body: result.subarray(bodyAt), contentType: result.toString("latin1", 1, bodyAt) };
}
