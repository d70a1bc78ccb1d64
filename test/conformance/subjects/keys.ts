import { expect } from "vitest";
import { bodiesOf, drain, expectCounts, numbered, reserveOne } from "../checks.ts";

/** "a1" is a job of the key "a", and "-1" one without a key. */
export const keyed = (bodies, fields) =>
  bodies.split(" ").map((body) => ({ body, key: body[0] === "-" ? undefined : body[0], ...fields }));

export const delivered = async (queue, query) => (await drain(queue, query)).join(" ");

const oddKeys = [
  "a:b",
  "a",
  "{x}",
  "}{",
  "__proto__",
  "007",
  "7",
  "🦆",
  "a\0b",
  "a\0",
  " ",
  "a+b&c=%",
  "é".repeat(100),
];

export function keys({ test }) {
  test.for([1, 2, 100])("keys take turns, each in its order of putting, with max=%d", async (max, { queue }) => {
    await queue.putBatch(keyed("a1 a2 a3 a4 b1 b2 -1 -2 -3 c1"));
    expect(await delivered(queue, { max })).toBe("a1 b1 -1 c1 a2 b2 -2 a3 -3 a4");
  });

  test("priority comes before turns, and within a key too", async ({ queue }) => {
    await queue.putBatch([
      ...keyed("a1 b1 b2"),
      ...keyed("c1", { priority: 2000 }),
      ...keyed("b3 b4", { priority: 1 }),
    ]);
    expect(await delivered(queue)).toBe("b3 b4 a1 b1 b2 c1");
  });

  test("a key that gains its first ready job joins at the back", async ({ queue }) => {
    await queue.putBatch(keyed("a1 b1 b2 c1"));
    await reserveOne(queue);
    await queue.putBatch(keyed("d1 a2"));
    expect(await delivered(queue)).toBe("b1 c1 d1 a2 b2");
  });

  test("a released job keeps its place within its key", async ({ queue }) => {
    await queue.putBatch(keyed("a1 a2 b1"));
    await queue.release(await reserveOne(queue));
    expect(await delivered(queue)).toBe("b1 a1 a2");
  });

  test("a new key's job is one of the next two, however long another key's line", async ({ queue }) => {
    await Promise.all([1, 2].map(() => queue.putBatch(numbered(1000), { key: "noisy" })));
    await queue.put("quiet", { key: "quiet" });
    expect(bodiesOf(await queue.reserve({ max: 2 }))).toContain("quiet");
  });

  test("a round gives one job of each key, and keys counts those with a ready job", async ({ queue }) => {
    await queue.put("hello world", { key: "123" });
    await queue.put("Charlie Brown", { key: "peanuts" });
    await queue.put("Snoopy", { key: "peanuts" });
    const round = async () => [(await queue.counts()).keys, bodiesOf(await queue.reserve({ round: true }))];
    expect(await round()).toEqual([2, ["hello world", "Charlie Brown"]]);
    expect(await round()).toEqual([1, ["Snoopy"]]);
    expect(await round()).toEqual([0, []]);
  });

  test("a round heeds max, and takes jobs without a key as one key", async ({ queue }) => {
    await queue.putBatch(keyed("-1 -2 a1 a2 b1"));
    expect(bodiesOf(await queue.reserve({ round: true, max: 2 }))).toEqual(["-1", "a1"]);
    expect(bodiesOf(await queue.reserve({ round: true }))).toEqual(["b1", "-2", "a2"]);
  });

  test("odd keys stay distinct and come back as given", async ({ queue }) => {
    for (const key of oddKeys) await queue.put(`of ${key}`, { key });
    await expectCounts(queue, { ready: oddKeys.length, keys: oddKeys.length });
    for (const key of oddKeys) expect((await queue.peek({ key })).jobs).toMatchObject([{ key, body: `of ${key}` }]);
    expect((await queue.reserve({ round: true })).map((job) => job.key)).toEqual(oddKeys);
  });

  test("peek, kick and purge by key touch no other key", async ({ queue }) => {
    await queue.putBatch(keyed("a1 b1"));
    for (const job of await queue.reserve({ max: 2 })) await queue.bury(job);
    await queue.putBatch([...keyed("a2 b2 a3 -1"), ...keyed("a4 b4", { delay: 3600 })]);
    const peek = async (state) => bodiesOf((await queue.peek({ state, key: "a" })).jobs);
    expect([await peek("buried"), await peek("ready"), await peek("delayed")]).toEqual([["a1"], ["a2", "a3"], ["a4"]]);

    expect(await queue.purge({ state: "ready", key: "a" })).toBe(2);
    expect(await queue.purge({ state: "delayed", key: "b" })).toBe(1);
    expect(await queue.kick({ key: "a" })).toBe(1);
    expect(await queue.kick({ state: "delayed", key: "b" })).toBe(0);
    expect(await delivered(queue)).toBe("b2 -1 a1");
    await expectCounts(queue, { delayed: 1, buried: 1, keys: 0 });
  });
}
