import { join } from "node:path";
import fc from "fast-check";
import { afterEach, beforeEach, expect, vi } from "vitest";
import { ask, newJob, rules } from "../support/driver.ts";
import { openStore, settleAs, test } from "./fixtures.ts";

// More keys than the front of the index holds, and a few of them busy.
const key = fc.oneof(fc.constantFrom("", "a", "b"), fc.nat(40).map(String));
const options = fc.record({ key, priority: fc.nat(1), delayMs: fc.constantFrom(0, 0, 0, 1000) });
const call = fc.oneof(
  fc.record({ put: fc.array(options, { minLength: 1, maxLength: 20, size: "max" }) }),
  fc.record({ reserve: fc.record({ max: fc.integer({ min: 1, max: 12 }), round: fc.boolean() }) }),
  fc.record({ settle: fc.constantFrom("delete", "release", "bury", "unreserve"), jobs: fc.nat(8) }),
  fc.record({ peek: fc.constantFrom("ready", "reserved") }),
  fc.record({ kick: fc.constantFrom("buried", "delayed") }),
);
const policy = fc.record({
  keyConcurrency: fc.nat(2),
  maxPerKey: fc.constantFrom(0, 5),
  ttrMs: fc.constant(2500),
  keyRate: fc.constantFrom(undefined, { intervalMs: 1500, burst: 2 }),
  rate: fc.constantFrom(undefined, undefined, { intervalMs: 100, burst: 15 }),
});

beforeEach(() => vi.useFakeTimers({ toFake: ["Date"] }));
afterEach(() => vi.useRealTimers());

/** Makes calls on a queue, and gives their answers in a form that doesn't depend on ids. */
function caller(queue) {
  const held = [];
  let jobsPut = 0;
  const show = ({ body, attempts }) => `${body} ${attempts}`;
  const make = async (call, settled) => {
    if (call.put)
      return (await queue.put([call.put.map((job) => newJob(`${++jobsPut}`, { ...job, ttrMs: 0 }))])).length;
    if (call.settle) return (await queue.settle(settleAs(call.settle, settled))).map((problem) => problem?.code);
    if (call.peek) return (await queue.peek({ state: call.peek, limit: 500, maxBytes: 1e6 })).items.map(show);
    if (call.kick) return queue.sweep({ action: "kick", state: call.kick, max: 3 });
    const [jobs] = (await queue.reserve([ask(call.reserve)])).jobs;
    held.push(...jobs);
    return jobs.map(show);
  };
  return (calls) => calls.map((call) => make.bind(undefined, call, held.splice(0, call.jobs ?? 0)));
}

test("calls that share a commit and a state in memory answer as they do apart", { timeout: 120_000 }, async ({
  dir,
}) => {
  const [keeping, reloading] = [await openStore(join(dir, "keeping")), await openStore(join(dir, "reloading"))];
  let queues = 0;
  const rounds = fc.array(fc.array(call, { minLength: 2 }), { minLength: 4, maxLength: 6 });
  const property = fc.asyncProperty(policy, rounds, async (policy, rounds) => {
    const [together, apart] = [keeping, reloading].map(({ backend }) =>
      caller(backend.queue(`q${++queues}`, rules(policy), () => {})),
    );
    for (const calls of rounds) {
      const expected = [];
      for (const make of apart(calls)) {
        // A listing makes the store forget all that it has of its queues in memory.
        const [, answer] = await Promise.all([reloading.backend.list({ limit: 1 }), make()]);
        expected.push(answer);
      }
      expect(await Promise.all(together(calls).map((make) => make()))).toEqual(expected);
      vi.setSystemTime(Date.now() + 1000);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 60 });
});

test("a listing and a new policy see the calls before them in their commit", async ({ dir }) => {
  const { backend, queue } = await openStore(dir);
  const limited = backend.queue("q", rules({ maxLength: 1 }), () => {});
  const [, [refused], names] = await Promise.all([
    queue.put([[newJob("a")]]),
    limited.put([[newJob("b")]]),
    backend.list({ limit: 10 }),
  ]);
  const [, later] = await Promise.all([queue.sweep({ action: "purge", state: "ready" }), backend.list({ limit: 10 })]);
  expect(later).toEqual([]);
  expect(names).toEqual(["q"]);
  expect(refused.code).toBe("queue_full");
});
