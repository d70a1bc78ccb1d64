import fc from "fast-check";
import { expect, test } from "vitest";
import { Deadlines } from "../../src/backends/wire/deadlines.ts";
import { HoldTable } from "../../src/backends/wire/hold-table.ts";
import { holderOf, proofOf, receiptOf } from "../../src/backends/wire/receipts.ts";

const hour = 3_600_000;
const connection = {};

test("the soonest deadline is known through any additions, changes and removals", () => {
  const step = fc.tuple(fc.constantFrom("add", "add", "change", "remove", "removeSoonest"), fc.nat(), fc.nat(100));
  const holds = (steps) => {
    const deadlines = new Deadlines();
    const entries = new Set();
    for (const [action, nth, dueAt] of steps) {
      const entry = action === "removeSoonest" ? deadlines.soonest : [...entries][nth % entries.size];
      if (action === "add" || !entry) {
        const added = { dueAt, index: 0 };
        entries.add(added);
        deadlines.add(added);
      } else if (action === "change") deadlines.reorder(Object.assign(entry, { dueAt }));
      else if (entries.delete(entry)) deadlines.remove(entry);
      expect(deadlines.soonest?.dueAt ?? Infinity).toBe(Math.min(...[...entries].map((each) => each.dueAt)));
    }
  };
  fc.assert(fc.property(fc.array(step, { maxLength: 200, size: "max" }), holds), { seed: 1, numRuns: 100 });
});

test("each reservation falls due once, unless it was removed, replaced or put off", async () => {
  const due = [];
  const table = new HoldTable((held) => due.push(held.id));
  const [removed, replaced, putOff] = ["removed", "replaced", "put off"].map((id) => ({ id, connection }));
  for (const held of [removed, replaced, putOff]) table.add(held, 0);
  table.remove(removed);
  table.add({ ...replaced }, hour);
  table.setDue(putOff, hour);
  const ids = Array.from({ length: 2500 }, (_, index) => String(index));
  for (const id of ids) table.add({ id, connection }, 5);

  await expect.poll(() => due.length).toBeGreaterThanOrEqual(ids.length);
  expect(due.sort()).toEqual(ids.sort());
  expect(table.remove(replaced)).toBe(false);
  table.close();
});

test("a drain ends when the last reservation is settled or lost, or else after its grace", async () => {
  const table = new HoldTable(() => {});
  const [settled, lost] = [
    { id: "1", connection },
    { id: "2", connection: {} },
  ];
  table.add(settled, hour);
  table.add(lost, hour);
  const drained = table.drain(hour).then(() => table.size);
  await table.drain(1);
  table.lose(lost.connection);
  expect([...table.all()]).toEqual([settled]);
  await table.drain(1);
  table.remove(settled);
  expect(await drained).toBe(0);
});

test("a receipt names its gateway", () => {
  const receipt = receiptOf("eu-1", "run.7.1");
  expect([holderOf(receipt), proofOf(receipt), holderOf("nonsense")]).toEqual(["eu-1", "run.7.1", undefined]);
});
