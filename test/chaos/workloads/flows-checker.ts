import { succeeded, uncertain } from "../exchange.ts";

/** A server times a delay on another clock than the history's. */
const CLOCK_SLACK_MS = 50;

/**
 * Finds the jobs that were lost, doubled, invented, run early or left pending, in a run that ended drained.
 *
 * `groups` are the flows and batches, each with its `answer` and `jobs`. A job must reach its `queue`, from `from` if it
 * is moved. A delivery has `settled` unless its settlement surely did nothing. `pending` names the jobs that still are.
 */
export function checkFlows({ groups, deliveries, pending }) {
  const byName = new Map();
  for (const delivery of deliveries) byName.set(delivery.name, [...(byName.get(delivery.name) ?? []), delivery]);
  const deliveriesOf = (name) => byName.get(name) ?? [];
  const hasShown = ({ name }) => byName.has(name) || pending.includes(name);

  function* checkJob(job, mustArrive) {
    const seen = deliveriesOf(job.name);
    const idsIn = (queue) => new Set(seen.filter((one) => one.queue === queue).map(({ id }) => id)).size;
    if (idsIn(job.queue) > 1 || idsIn(job.from) > 1) yield "doubled";
    if (seen.some(({ queue }) => queue !== job.queue && queue !== job.from)) yield "invented";
    if (seen.some(({ answeredAt }) => answeredAt < earliestStart(job))) yield "early";
    if (pending.includes(job.name)) yield "left pending";
    else if (mustArrive && idsIn(job.queue) === 0) yield "lost";
  }

  function earliestStart({ after = [], delay = 0 }) {
    const earliestEnd = (name) => Math.min(...deliveriesOf(name).map(({ settled }) => settled?.at ?? Infinity));
    return Math.max(...after.map(earliestEnd)) + (delay > 0 ? 1000 * delay - CLOCK_SLACK_MS : 0);
  }

  /** The step is gone, so exactly one of its acknowledgements took effect, and that one's follow-up is the one to come. */
  function* checkFollowUp(step) {
    const possible = deliveriesOf(step.name).filter(({ followUp, settled }) => followUp && settled);
    const sure = possible.filter(({ settled }) => settled.surely);
    const seen = deliveriesOf(`${step.name}/next`);
    const hasCause = ({ by }) => (sure.length > 0 ? sure : possible).some(({ receipt }) => receipt === by);
    if (new Set(seen.map(({ queue, id }) => `${queue} ${id}`)).size > 1) yield "doubled";
    else if (!seen.every(hasCause)) yield "invented";
    else if (seen.length === 0 && possible.length > 0) yield "lost";
  }

  return groups.flatMap(({ answer, jobs }) => {
    const isRefused = !succeeded(answer) && !uncertain(answer);
    // A group is stored whole or not at all.
    const mustArrive = succeeded(answer) || jobs.some(hasShown);
    return jobs.flatMap((job) => {
      const kinds = isRefused
        ? hasShown(job)
          ? ["invented"]
          : []
        : [...checkJob(job, mustArrive), ...checkFollowUp(job)];
      const seen = [...deliveriesOf(job.name), ...deliveriesOf(`${job.name}/next`)];
      return kinds.map((kind) => ({ kind, job, answer, deliveries: seen }));
    });
  });
}
