import type { NewJob } from "../../backends/job.ts";
import { type Code, Problem } from "../../errors/problem.ts";
import { type Outgoing, outgoing } from "../outbox/message.ts";
import type { Queue } from "../queue.ts";
import { holdUntilLinked, linkWithinQueue } from "./links.ts";

/** Each link is stored with both of its jobs. */
const MAX_LINKS = 50_000;

/** A job of a flow, as its caller wrote it. */
export interface FlowJob {
  queue: Queue;
  job: NewJob;
  name?: string;
  after?: string[];
}

/** Checks how the jobs of a flow wait for each other, and turns names into positions. A refusal has `item`. */
export function planFlow(jobs: FlowJob[]): Outgoing[] {
  if (jobs.every(({ name, after }) => name === undefined && !after))
    return jobs.map(({ queue, job }) => outgoing(queue, job));
  const afters = resolveNames(jobs);
  checkNoCycle(jobs, afters);
  const awaited = new Set(afters.flat());
  const planned = jobs.map(({ queue, job, name }, item): Outgoing => {
    const after = afters[item]!;
    if (after.length === 0 && !awaited.has(item)) return outgoing(queue, job);
    checkLinkable(queue, job, item);
    return Object.assign(outgoing(queue, job), { name, after });
  });
  // A job that turns out a duplicate takes no place among the others, so their distances would be wrong.
  const fitsOnePut = jobs.every(
    ({ queue, job }) => queue.name === jobs[0]!.queue.name && !job.unique && !job.idempotency,
  );
  return fitsOnePut ? linkWithinQueue(planned) : holdUntilLinked(planned);
}

const refuse = (item: number, detail: string, code: Code = "invalid_request") => new Problem(code, detail, { item });

function resolveNames(jobs: FlowJob[]): number[][] {
  const positions = new Map<string, number>();
  for (const [item, { name }] of jobs.entries()) {
    if (name === undefined) continue;
    if (positions.has(name)) throw refuse(item, `An earlier job has the name "${name}" too. Give each its own.`);
    positions.set(name, item);
  }
  let links = 0;
  return jobs.map(({ after = [] }, item) => {
    links += after.length;
    if (links > MAX_LINKS) {
      throw refuse(item, `A flow has at most ${MAX_LINKS} names in all its after lists. Split it.`, "too_large");
    }
    const unknown = after.find((name) => !positions.has(name));
    if (unknown !== undefined) throw refuse(item, `after names "${unknown}", and no job of this list has that name.`);
    return [...new Set(after)].map((name) => positions.get(name)!);
  });
}

function checkNoCycle(jobs: FlowJob[], afters: number[][]): void {
  const cleared = new Set<number>();
  const path = new Set<number>();
  function visit(item: number): void {
    if (cleared.has(item)) return;
    if (path.has(item)) {
      const cycle = [...path, item].slice([...path].indexOf(item)).map((position) => `"${jobs[position]!.name}"`);
      const shown = cycle.length > 10 ? [...cycle.slice(0, 8), "…", cycle.at(-1)] : cycle;
      throw refuse(item, `after forms a cycle, so these jobs could never run: ${shown.join(" after ")}.`);
    }
    path.add(item);
    for (const awaited of afters[item]!) visit(awaited);
    path.delete(item);
    cleared.add(item);
  }
  for (const item of jobs.keys()) visit(item);
}

function checkLinkable(queue: Queue, { unique, idempotency }: NewJob, item: number): void {
  try {
    queue.need("flows", "A job that has after, or is named in one,");
  } catch (error) {
    throw refuse(item, (error as Problem).message, "unsupported");
  }
  // The job that it repeats may be in work or done, and could then neither wait nor be waited for.
  if (unique || idempotency) {
    throw refuse(
      item,
      "A job that has after, or is named in one, can't have unique or idempotencyKey. Give the flow an Idempotency-Key instead.",
    );
  }
}
