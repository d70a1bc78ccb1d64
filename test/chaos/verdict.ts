import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchDir } from "../support/servers.ts";
import { check } from "./checker.ts";

const SHOWN = 50;

/** How often each value occurs. */
export function tally(values) {
  const counts = {};
  for (const value of values) counts[value] = (counts[value] ?? 0) + 1;
  return counts;
}

/** An exchange's answer, or those of its jobs where each has its own. */
export const answersOf = (exchange) => (exchange.kind === "settle" ? exchange.jobs : [exchange]);

export const nameOf = ({ status, code }) => `${status || "no answer"} ${code}`;

/** Checks the history of a `Load`. Each of the first violations comes with the requests for its job. */
export function examine(history, { lasting }) {
  const itemsOf = (kind) => history.filter((exchange) => exchange.kind === kind).flatMap(({ jobs }) => jobs);
  const stored = itemsOf("put").filter(({ id }) => id !== undefined);
  const figures = { jobs: new Set(stored.map(({ number }) => number)).size, deliveries: itemsOf("reserve").length };
  const exchangesOf = (number) =>
    history
      .map(({ jobs, ...rest }) => ({ ...rest, job: jobs.find((job) => job.number === number) }))
      .filter(({ job }) => job);
  const violations = check(history, { lasting }).map((found, index) =>
    index < SHOWN ? { ...found, exchanges: exchangesOf(found.number) } : found,
  );
  return { history, figures, violations };
}

/** Sums up what workloads found. `violations` counts them by kind, and `evidence` names a file with what shows them. */
export async function verdictOf(findings, { faults = [], processes = [] }) {
  const figures = { requests: findings.reduce((sum, { history }) => sum + history.length, 0) };
  for (const finding of findings) Object.assign(figures, finding.figures);
  const verdict = {
    ...figures,
    violations: tally(findings.flatMap(({ violations }) => violations.map(({ kind }) => kind))),
  };
  const violations = findings.flatMap((finding) => finding.violations.slice(0, SHOWN));
  if (violations.length === 0) return verdict;

  const evidence = join(await scratchDir(), "violations.json");
  writeFileSync(evidence, JSON.stringify({ violations, faults, logs: processes.map(({ output }) => output) }, null, 1));
  return { ...verdict, evidence };
}

export const judge = (history, { lasting, ...context }) => verdictOf([examine(history, { lasting })], context);
