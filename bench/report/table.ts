import { median } from "../statistics.ts";
import { show } from "./numbers.ts";
import type { Judged } from "./row.ts";

const signs = { "at least": "≥", "at most": "≤", under: "<" };
const heading = ["work", "jobgate", "ratio (to what)", "target"];

export function table(rows: readonly Judged[]): string {
  const lines = rows[0]?.column ? grid(rows) : withoutEmptyColumns([heading, ...rows.map(cells)]);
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

function withoutEmptyColumns(lines: string[][]): string[][] {
  const isUsed = heading.map((_, column) => lines.slice(1).some((line) => line[column]));
  return lines.map((line) => line.filter((_, column) => isUsed[column]));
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

function cells(row: Judged, index: number, rows: readonly Judged[]): string[] {
  const { name, unit, samples, against, ratio, target, verdict } = row;
  const above = rows[index - 1];
  const isRepeat = name === above?.name && figure(samples, unit) === figure(above.samples, above.unit);
  const times = ratio === undefined ? "not measured" : `${show(ratio)}x`;
  const bound = target && `${signs[target.is]}${show(target.bound)}${against ? "x" : ""}`;
  return [
    isRepeat ? "" : name,
    isRepeat ? "" : figure(samples, unit),
    against ? `${times} (${against.name})` : "",
    verdict === "missed" ? `${bound}, missed` : (bound ?? ""),
  ];
}

/** The median, then how far the furthest round is from it, which shows how far to trust it. */
function figure(samples: readonly number[], unit: string): string {
  if (samples.length === 0) return "";
  const middle = median(samples);
  const percent = Math.round((100 * Math.max(...samples.map((sample) => Math.abs(sample - middle)))) / middle);
  return `${show(middle)} ${unit}${percent > 0 && middle > 0 ? ` ±${percent}%` : ""}`;
}
