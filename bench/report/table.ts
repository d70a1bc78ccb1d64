import { median } from "../statistics.ts";
import { show } from "./numbers.ts";
import type { Judged } from "./row.ts";

const heading = ["work", "jobgate", "against", "its figure", "ratio", "target", "result"];

export function table(rows: readonly Judged[]): string {
  const lines = rows[0]?.column ? grid(rows) : [heading, ...rows.map(cells)];
  const widths = lines[0]!.map((_, column) => Math.max(...lines.map((line) => line[column]!.length)));
  return lines
    .toSpliced(
      1,
      0,
      widths.map((width) => "-".repeat(width)),
    )
    .map((line) => `| ${line.map((cell, column) => cell.padEnd(widths[column]!)).join(" | ")} |`)
    .join("\n");
}

function grid(rows: readonly Judged[]): string[][] {
  const lines = [...new Set(rows.map((row) => row.name))].map((name) => rows.filter((row) => row.name === name));
  const peer = ({ against, unit }: Judged) => figure(against?.samples ?? [], unit);
  return [
    ["work", rows[0]!.against?.name ?? "", ...lines[0]!.map((row) => row.column!)],
    ...lines.map((line) => [line[0]!.name, peer(line[0]!), ...line.map(gridCell)]),
  ];
}

function gridCell({ samples, unit, ratio, target, verdict }: Judged): string {
  if (ratio === undefined) return figure(samples, unit);
  return `${show(ratio)}x${target ? ` (${verdict} ${show(target.bound)}x)` : ""}`;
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
