import { expect, test } from "vitest";
import { catchUp } from "../../src/gateway/schedules/catch-up.ts";

const START = Date.UTC(2027, 0, 1);
const [JUST_STARTED, LONG_RUNNING] = [0, 1e9];

const fresh = (settings) => ({ settings: { every: 1, ...settings }, nextAt: START, owed: [], skipped: 0 });
const inSeconds = (at) => (at - START) / 1000;

async function after(seconds, settings, runningMs) {
  const { owed, skipped, nextAt } = await catchUp(fresh(settings), START + seconds * 1000, runningMs);
  return { owed: owed.map(inSeconds), skipped, next: inSeconds(nextAt) };
}

test.for([
  ["last", [4], 4],
  ["all", [0, 1, 2, 3, 4], 0],
  ["none", [], 5],
])("of five ticks while no gateway ran, %s owes %j", async ([catchUp, owed, skipped]) => {
  expect(await after(4.5, { catchUp }, JUST_STARTED)).toEqual({ owed, skipped, next: 5 });
});

test("ticks that are only late are all owed", async () => {
  expect(await after(2.5, { catchUp: "none" }, LONG_RUNNING)).toEqual({ owed: [0, 1, 2], skipped: 0, next: 3 });
  expect(await after(0.5, { catchUp: "none" }, JUST_STARTED)).toEqual({ owed: [0], skipped: 0, next: 1 });
  expect(await after(4.5, { catchUp: "none" }, 1000)).toEqual({ owed: [4], skipped: 4, next: 5 });
});

test.for([{}, { every: undefined, cron: "* * * * * *" }])(
  "a clock set a year forward is one outage (%#)",
  async (timing) => {
    const year = 365 * 86_400;
    expect(await after(year, timing, LONG_RUNNING)).toEqual({ owed: [year], skipped: 1000, next: year + 1 });
    const { owed, skipped } = await after(year, { ...timing, catchUp: "all" }, LONG_RUNNING);
    expect([owed.length, skipped]).toEqual([1000, 1000]);
  },
);

test("a clock set back repeats no tick", async () => {
  const ticked = await catchUp(fresh({}), START, LONG_RUNNING);
  expect(await catchUp(ticked, START - 3_600_000, LONG_RUNNING)).toEqual(ticked);
  expect(await catchUp(ticked, START, LONG_RUNNING)).toEqual(ticked);
});

test("a schedule owes at most 1,000 jobs, and counts the rest", async () => {
  const { owed, skipped } = await catchUp({ ...fresh({}), owed: Array(999).fill(0) }, START + 2000, LONG_RUNNING);
  expect([owed.length, skipped]).toEqual([1000, 2]);
});
