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

/** Checks a history. `violations` counts them by kind, and `evidence` names a file with the requests behind them. */
export async function judge(history, { lasting, faults = [], processes = [] }) {
  const found = check(history, { lasting });
  const itemsOf = (kind) => history.filter((exchange) => exchange.kind === kind).flatMap(({ jobs }) => jobs);
  const stored = itemsOf("put").filter(({ id }) => id !== undefined);
  const verdict = {
    requests: history.length,
    jobs: new Set(stored.map(({ number }) => number)).size,
    deliveries: itemsOf("reserve").length,
    violations: tally(found.map(({ kind }) => kind)),
  };
  if (found.length === 0) return verdict;

  const violations = found.slice(0, SHOWN).map(({ kind, number }) => {
    const narrowed = history.map(({ jobs, ...rest }) => ({ ...rest, job: jobs.find((job) => job.number === number) }));
    return { kind, number, exchanges: narrowed.filter(({ job }) => job) };
  });
  const evidence = join(await scratchDir(), "violations.json");
  writeFileSync(evidence, JSON.stringify({ violations, faults, logs: processes.map(({ output }) => output) }, null, 1));
  return { ...verdict, evidence };
}
