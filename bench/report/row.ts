import { median } from "../statistics.ts";

export interface Figure {
  name: string;
  /** One for each round. There are none for a peer that isn't running. */
  samples: readonly number[];
}

export interface Target {
  is: "at least" | "at most" | "under";
  bound: number;
}

export interface Row extends Figure {
  unit: string;
  /** Rows that have one are shown as a grid, with a line for each name. */
  column?: string;
  against?: Figure;
  /** For the ratio if the row has one, else for the figure. */
  target?: Target;
}

export const atLeast = (bound: number): Target => ({ is: "at least", bound });
export const atMost = (bound: number): Target => ({ is: "at most", bound });
export const under = (bound: number): Target => ({ is: "under", bound });

export interface Judged extends Row {
  value: number;
  ratio?: number;
  verdict?: "met" | "missed" | "not measured";
}

export function judge(row: Row): Judged {
  const value = median(row.samples);
  if (row.against?.samples.length === 0) return { ...row, value, verdict: "not measured" };
  const ratio = row.against && value / median(row.against.samples);
  const verdict = row.target && (meets(ratio ?? value, row.target) ? "met" : "missed");
  return { ...row, value, ratio, verdict };
}

function meets(value: number, { is, bound }: Target): boolean {
  return { "at least": value >= bound, "at most": value <= bound, under: value < bound }[is];
}
