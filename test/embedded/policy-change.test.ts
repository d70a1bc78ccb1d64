import { expect } from "vitest";
import { ask, newJob } from "../support/driver.ts";
import { openStore, reserveAll, test } from "./fixtures.ts";

test("a keyConcurrency that was lowered over a restart holds at once", async ({ dir }) => {
  const before = await openStore(dir, { keyConcurrency: 5 });
  await before.queue.put([["a", "a", "b", "b"].map((key) => newJob(key, { key }))]);
  await before.queue.reserve([ask({ max: 2 })]);
  await before.queue.put([[newJob("c", { key: "c" })]]);
  await before.close();

  const { queue } = await openStore(dir, { keyConcurrency: 1 });
  expect((await reserveAll(queue)).map(({ key }) => key)).toEqual(["c"]);
});
