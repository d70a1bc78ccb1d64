import type { Problem, Result } from "../../problem.ts";
import type { NewJob, Payload, Stored } from "../backend.ts";
import { refusal } from "../refusals.ts";
import { idOf } from "./ids.ts";

// The scripts' answers, other than jobs. Each script's opening comment describes its own.

/** The scripts number these from 1. */
const refusals = [
  "job_not_found",
  "stale_receipt",
  "job_reserved",
  "not_kickable",
  "queue_full",
  "idempotency_conflict",
] as const;

export function readRefusal(code: number, item?: number): Problem | undefined {
  if (code === 0) return undefined;
  const why = refusals[code - 1]!;
  return refusal(why, why === "idempotency_conflict" ? item : undefined);
}

export function readStored(answer: Buffer, groups: NewJob[][]): Result<Stored[]>[] {
  let at = 0;
  return groups.map((group) => {
    const code = answer[at++]!;
    if (code !== 0) {
      at += 4;
      return readRefusal(code, answer.readUInt32BE(at - 4))!;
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
