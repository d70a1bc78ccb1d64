import { expect } from "vitest";
import { ask, newJob, rules } from "../support/driver.ts";

/** Turns at a size that the random scripts never reach. */
export async function expectNewKeyToPassBacklog(backend) {
  const queue = backend.queue("backlog", rules(), () => {});
  const batch = Array.from({ length: 1000 }, () => newJob("", { key: "noisy" }));
  for (let batches = 0; batches < 100; batches++) await queue.put([batch]);
  expect(await queue.counts()).toMatchObject({ ready: 100_000, keys: 1 });

  await queue.put([[newJob("", { key: "quiet" })]]);
  const { jobs } = await queue.reserve([ask(), ask()]);
  expect(jobs.flat().map((job) => job.key)).toEqual(["noisy", "quiet"]);
}
