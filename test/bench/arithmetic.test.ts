import { expect, test, vi } from "vitest";
import { atLeast, atMost, judge, under } from "../../bench/report/row.ts";
import { interleave } from "../../bench/rounds.ts";
import { median, percentile } from "../../bench/statistics.ts";

// On a busy host a round would be taken again.
vi.mock("../../bench/steal.ts", () => ({ undisturbed: (measure) => measure() }));

test("medians and percentiles go by value, whatever the order of the samples", () => {
  expect(median([100, 9, 20])).toBe(20);
  expect(median([100, 9, 20, 10])).toBe(15);
  expect(
    percentile(
      Array.from({ length: 200 }, (_, index) => 200 - index),
      99,
    ),
  ).toBe(198);
});

test("a target applies to the ratio of medians, and an absent peer meets nothing", () => {
  const row = (peer, target) =>
    judge({ name: "", unit: "", samples: [1, 20, 30], against: { name: "", samples: peer }, target });
  expect(row([10], atLeast(2))).toMatchObject({ ratio: 2, verdict: "met" });
  expect(row([10.001], atLeast(2)).verdict).toBe("missed");
  expect(row([10], atMost(2)).verdict).toBe("met");
  expect(row([10], under(2)).verdict).toBe("missed");
  expect(row([], atLeast(2)).verdict).toBe("not measured");
});

test("contenders take turns, and the warm-up is left out", async () => {
  let turn = 0;
  const contender = async () => ++turn;
  const samples = await interleave(
    { rounds: 2, seconds: 1 },
    { a: contender, b: contender, absent: undefined, c: contender },
  );
  expect(samples).toEqual({ a: [6, 7], b: [5, 8], c: [4, 9], absent: [] });
});

test("a long warm-up is in rounds, and a short one stays short", async () => {
  const lengths = [];
  const contender = async (seconds) => lengths.push(seconds);
  expect(await interleave({ rounds: 1, seconds: 2, warmUpSeconds: 6 }, { contender })).toEqual({ contender: [4] });
  await interleave({ rounds: 1, seconds: 2, warmUpSeconds: 1 }, { contender });
  await interleave({ rounds: 1, seconds: 0 }, { contender });
  expect(lengths).toEqual([2, 2, 2, 2, 1, 2, 0, 0]);
});
