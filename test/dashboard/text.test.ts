import fc from "fast-check";
import { expect, test } from "vitest";
import { isJson, layOut } from "../../src/dashboard/bodies/json.ts";
import { duration, exactDuration, size } from "../../src/dashboard/format.ts";

const laidOut = (json) => Array.from(layOut(json), ({ text }) => text).join("");

test("JSON is laid out as JSON.stringify would, however it was spaced", () => {
  const property = fc.property(fc.jsonValue(), fc.constantFrom("", "\t", " \r\n"), (value, space) => {
    expect(laidOut(JSON.stringify(value, null, space))).toBe(JSON.stringify(value, null, 2));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("JSON keeps its numbers, escapes, order and repeated names, and may have a BOM", () => {
  const json = '\uFEFF{"2" : 1.0, "1":1e400,"1":"\\u00e9\\":", "e": [ ]}';
  expect(isJson(json)).toBe(true);
  expect(laidOut(json)).toBe('{\n  "2": 1.0,\n  "1": 1e400,\n  "1": "\\u00e9\\":",\n  "e": []\n}');
});

test("durations and sizes take the units that fit", () => {
  expect([0, 0.2, 59.9, 60, 3725, 86_400 * 1200].map(duration)).toEqual([
    "0 s",
    "under 1 s",
    "59 s",
    "1 min",
    "1 h 2 min",
    "1,200 d",
  ]);
  expect([0, 0.25, 90, 3601, 7200].map(exactDuration)).toEqual(["0 s", "0.25 s", "90 s", "3,601 s", "2 h"]);
  expect([0, 1, 1023, 1536, 2 ** 20].map(size)).toEqual(["0 bytes", "1 byte", "1,023 bytes", "1.5 KiB", "1 MiB"]);
});
