import { expect, test } from "vitest";
import { trendOf } from "./usage.ts";

const samples = (sample) =>
  Array.from({ length: 40 }, (_, at) => ({ heapMiB: 30, files: 50, timers: 9, ...sample(at) }));

test("warming up and a spike are flat", () => {
  expect(trendOf(samples((at) => ({ heapMiB: at === 35 ? 300 : 20 + Math.min(at, 10) }))).failures).toEqual([]);
});

test.for(["heapMiB", "files", "timers"])("a steady leak of %s is not", (name) => {
  expect(trendOf(samples((at) => ({ [name]: 30 + at }))).failures).toEqual([`${name} grew from 45 to 65`]);
});
