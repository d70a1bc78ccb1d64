/** Where docs/rules.md allows several answers, turns each of them into the same one. */
export function withinLatitude(answer, step, model) {
  if (step.do === "counts" && "heldBy" in answer) return withAnyLimit(answer, model);
  if (step.do === "peek" && step.query.state === "ready") return withHeldLinesApart(answer, model);
  return answer;
}

function withAnyLimit({ heldBy, ...counts }, model) {
  const limits = model.limitsReached();
  const mustNameOne = limits.length > 0 && !model.isPaused() && model.heads().length === 0;
  const isAllowed = heldBy === undefined ? !mustNameOne : limits.includes(heldBy);
  return isAllowed ? counts : { ...counts, heldBy };
}

function withHeldLinesApart(jobs, model) {
  const held = model.lines().flatMap(([head]) => (model.limitsOnLine(head).length > 0 ? [head.key] : []));
  return [
    ...jobs.filter((job) => !held.includes(job.key)),
    ...held.flatMap((key) => jobs.filter((job) => job.key === key)),
  ];
}
