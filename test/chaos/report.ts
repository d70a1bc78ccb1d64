export function printRun(target, { faults, usage, failures, ...figures }) {
  const shown = Object.entries({ faults: faults?.length, ...figures }).filter(([, value]) => value !== undefined);
  console.log(`${target}: ${shown.map(([name, value]) => `${name} ${JSON.stringify(value)}`).join(", ")}`);
  for (const [name, quarters] of Object.entries(usage ?? {}))
    console.log(`  ${name} by quarter: ${quarters.join(" ")}`);
  for (const failure of failures) console.log(`  FAILED ${failure}`);
}

/** One row for each kind of fault. Times are shown and not judged, since they depend on what else the machine does. */
export function printFaults(faults) {
  const rows = [...new Set(faults.map(({ name }) => name))].sort().map((name) => {
    const struck = faults.filter((fault) => fault.name === name);
    const sorted = (figure) => struck.map((fault) => fault[figure]).sort((a, b) => a - b);
    const answered = (status) =>
      struck
        .flatMap(({ errors }) => Object.entries(errors))
        .reduce((sum, [answer, times]) => sum + (answer.startsWith(status) ? times : 0), 0);
    const row = {
      times: struck.length,
      "median resume ms": sorted("resumeMs")[Math.floor(struck.length / 2)],
      "worst resume ms": sorted("resumeMs").at(-1),
      "503s": answered("503"),
      "504s": answered("504"),
      "slowest answer ms": sorted("slowestMs").at(-1),
      "other backend ms": sorted("otherSlowestMs").at(-1),
    };
    return [name, row];
  });
  console.table(Object.fromEntries(rows));
}
