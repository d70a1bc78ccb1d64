/** Where docs/rules.md allows several answers, turns each of them into the same one. */
export function withinLatitude(answer, step, model) {
  if (step.do === "counts" && "heldBy" in answer) return withAnyLimit(answer, model);
  if (step.do === "peek" && step.query.state === "ready") return withUnorderedLinesApart(answer, step.query, model);
  return answer;
}

function withAnyLimit({ heldBy, ...counts }, model) {
  const limits = model.limitsReached();
  const mustNameOne = limits.length > 0 && !model.isPaused() && model.heads().length === 0;
  const isAllowed = heldBy === undefined ? !mustNameOne : limits.includes(heldBy);
  return isAllowed ? counts : { ...counts, heldBy };
}

function withUnorderedLinesApart(jobs, { marked }, model) {
  const keys = model.lines().flatMap(([head]) => (marked || model.limitsOnLine(head).length > 0 ? [head.key] : []));
  return [
    ...jobs.filter((job) => !keys.includes(job.key)),
    ...keys.flatMap((key) => jobs.filter((job) => job.key === key)),
  ];
}
