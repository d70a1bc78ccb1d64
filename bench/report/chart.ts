import { median } from "../statistics.ts";
import { show } from "./numbers.ts";
import type { Row } from "./row.ts";

export interface Panel {
  title: string;
  rows: readonly Row[];
}

const [width, labelWidth, barWidth, lineHeight] = [830, 330, 370, 26];
const [ours, theirs] = ["#0b6bcb", "#9aa4b2"];

const escaped = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

/** A bar for each distinct figure of each panel, on an opaque ground that reads in light and dark pages alike. */
export function chart(panels: readonly Panel[]): string {
  const lines = panels.flatMap(({ title, rows }) => [
    `<text x="16" font-weight="600">${escaped(title)}</text>`,
    ...bars(rows),
    "",
  ]);
  const height = (lines.length + 0.5) * lineHeight;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" width="${width}" role="img"`,
    ` font-family="system-ui, sans-serif" font-size="14" fill="#1f2328">`,
    "<title>Jobs a second: jobgate beside its peers</title>",
    `<rect width="${width}" height="${height}" rx="6" fill="#fff"/>`,
    ...lines.map((line, index) => line && `<g transform="translate(0 ${(index + 1) * lineHeight})">${line}</g>`),
    "</svg>\n",
  ].join("\n");
}

function bars(rows: readonly Row[]): string[] {
  const figures = new Map<string, { value: number; unit: string; colour: string }>();
  for (const { name, samples, unit, against } of rows) {
    figures.set(`jobgate on ${name}`, { value: median(samples), unit, colour: ours });
    if (against?.samples.length) figures.set(against.name, { value: median(against.samples), unit, colour: theirs });
  }
  const ranked = [...figures].sort(([, a], [, b]) => b.value - a.value);
  return ranked.map(([label, { value, unit, colour }]) => {
    const length = Math.round((barWidth * value) / ranked[0]![1].value);
    return (
      `<text x="${labelWidth - 10}" text-anchor="end">${escaped(label)}</text>` +
      `<rect x="${labelWidth}" y="-14" width="${length}" height="18" rx="2" fill="${colour}"/>` +
      `<text x="${labelWidth + length + 8}">${show(value)} ${unit}</text>`
    );
  });
}
