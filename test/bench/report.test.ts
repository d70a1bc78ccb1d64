import { expect, test } from "vitest";
import { chart } from "../../bench/report/chart.ts";
import { fillPage } from "../../bench/report/page.ts";

const part = (name, text) => ({ name, title: name.toUpperCase(), text });

test("a run replaces its own tables in a page, adds those that are new, and keeps the rest", () => {
  const page = (one) =>
    `intro\n<!-- bench:one -->\n\n${one}\n\n<!-- /bench -->\nwhy\n<!-- bench:two -->2<!-- /bench -->\n`;
  expect(fillPage(page("old"), [part("one", "$& new"), part("three", "3")])).toBe(
    `${page("$& new")}\n## THREE\n\n<!-- bench:three -->\n\n3\n\n<!-- /bench -->\n`,
  );
});

test("a place without its end mark loses no prose", () => {
  const page = "<!-- bench:one -->\nprose\n<!-- bench:two -->2<!-- /bench -->\n";
  expect(fillPage(page, [part("one", "1")])).toContain(page);
});

test("the chart has one bar for each figure, in proportion, and none for an absent peer", () => {
  const ours = { name: "Redis", unit: "jobs/s", samples: [100] };
  const rows = [
    { ...ours, against: { name: "A & B", samples: [50] } },
    { ...ours, against: { name: "absent", samples: [] } },
  ];
  const svg = chart([{ title: "Cycles", rows }]);
  const lengths = [...svg.matchAll(/<rect x=\S+ y=\S+ width="(\d+)"/g)].map(([, length]) => Number(length));
  expect(lengths.map((length) => length / lengths[0])).toEqual([1, 0.5]);
  expect(svg).toContain("A &amp; B");
});
