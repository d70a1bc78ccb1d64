import type { Problem, Result } from "../../errors/problem.ts";
import { queueFull, type Refusal, refusal } from "../refusals.ts";
import type { Answered } from "./calls.ts";

// A script refuses with the name of a refusal, and where one item caused it, a space and that item's position.

export function readRefusal(text: string): Problem {
  const [why, item] = text.split(" ");
  return refusal(why as Refusal, item === undefined ? undefined : Number(item));
}

export function readRefusalOfGroup(text: string, jobs: number, maxLength: number): Problem {
  return text === "queue_full" ? queueFull(maxLength, jobs) : readRefusal(text);
}

export function unlessRefused<Answer>(answer: Answered<Answer>): Answer {
  if (typeof answer === "string") throw readRefusal(answer);
  return answer;
}

export type RefusedItems = [position: number, why: Buffer][];

export function readResults(refused: RefusedItems, count: number, read = readRefusal): Result<undefined>[] {
  const results = new Array<Result<undefined>>(count).fill(undefined);
  for (const [position, why] of refused) results[position] = read(why.toString());
  return results;
}
