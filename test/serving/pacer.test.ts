import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, test } from "vitest";
import { Pacer } from "../../src/serving/pacer.ts";

test("after large answers, a queue's reads wait until the waiting connections have been accepted", async () => {
  const pacer = new Pacer();
  const admitted = [];
  pacer.answered("large", 4 * 2 ** 20);
  for (const queue of ["large", "other"]) pacer.admit(queue, () => admitted.push(queue));
  for (const until = performance.now() + 100; performance.now() < until; await nextTurn()) pacer.accepted();
  expect(admitted).toEqual(["other"]);
  await expect.poll(() => admitted).toEqual(["other", "large"]);
});
