/**
 * Finds what a queue's migration has done wrong. `before` and `after` list its waiting jobs, each state's in order, and
 * `delivered` those that a worker got in between. It `isStuck` if jobs are still on the former backend.
 */
export function checkMigration({ before, delivered, after, isStuck }) {
  if (isStuck) return [{ kind: "left behind" }];
  const violations = before.flatMap((job) => {
    const [taken, waiting] = [delivered, after].map((jobs) => jobs.filter(({ name }) => name === job.name));
    return [...checkJob(job, taken, waiting)].map((kind) => ({ kind, job, taken, waiting }));
  });
  for (const job of [...delivered, ...after]) {
    if (job.name.startsWith("held")) violations.push({ kind: "repeated", job });
  }

  const places = new Map(before.map(({ name }, place) => [name, place]));
  const order = [...new Set(after.map(({ name }) => name))].filter((name) => places.has(name));
  const overtaken = order.find((name, at) => places.get(name) < places.get(order[at - 1]));
  return overtaken ? [...violations, { kind: "reordered", overtaken, order }] : violations;
}

function* checkJob(job, taken, waiting) {
  const copies = new Set([...taken, ...waiting].map(({ id }) => id)).size;
  if (copies !== 1) yield copies === 0 ? "lost" : "doubled";
  else if (taken.length > 0 && job.state !== "ready") yield "early";
  // A reserve whose answer was lost may leave its mark on a ready job.
  else if (
    job.state !== "ready" &&
    ["state", "readyAt", "attempts"].some((field) => waiting[0][field] !== job[field])
  ) {
    yield "changed";
  }
}
