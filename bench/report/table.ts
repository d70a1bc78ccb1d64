import { median } from "../statistics.ts";
import { show } from "./numbers.ts";
import type { Judged } from "./row.ts";

const heading = ["work", "jobgate", "against", "its figure", "ratio", "target", "result"];

export function table(rows: readonly Judged[]): string {
  const lines = [heading, ...rows.map(cells)];
  const widths = heading.map((_, column) => Math.max(...lines.map((line) => line[column]!.length)));
  return lines
    .toSpliced(
      1,
      0,
      widths.map((width) => "-".repeat(width)),
    )
    .map((line) => `| ${line.map((cell, column) => cell.padEnd(widths[column]!)).join(" | ")} |`)
    .join("\n");
}

function cells({ name, unit, samples, against, ratio, target, verdict }: Judged): string[] {
  return [
    name,
    figure(samples, unit),
    against?.name ?? "",
    figure(against?.samples ?? [], unit),
    ratio === undefined ? "" : `${show(ratio)}x`,
    target ? `${target.is} ${show(target.bound)}${against ? "x" : ` ${unit}`}` : "",
    verdict ?? "",
  ];
}

/** The median, then the range of the rounds, which shows how far to trust it. */
function figure(samples: readonly number[], unit: string): string {
  if (samples.length === 0) return "";
  const [least, most] = [show(Math.min(...samples)), show(Math.max(...samples))];
  return `${show(median(samples))} ${unit}${least === most ? "" : ` (${least} to ${most})`}`;
}
