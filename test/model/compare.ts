import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import fc from "fast-check";
import { onTestFinished } from "vitest";
import { kindOf } from "../../src/backends/kinds.ts";
import { rules as defaultRules, openDriver } from "../support/driver.ts";
import { Clock } from "./clock.ts";
import { Model } from "./model.ts";
import { ModelQueue } from "./model-queue.ts";
import { Player } from "./player.ts";
import { scripts } from "./scripts.ts";

const seed = Number(process.env.JOBGATE_TEST_SEED ?? 1);
const runsAsked = Number(process.env.JOBGATE_TEST_RUNS ?? 0);
/** A run mostly waits for the clock, so several go at once, each on a queue of its own. */
const lanes = 8;

/** For a test that calls `holdToModel`: many runs, or the shrinking of a failure, may take any time. */
export const patient = { timeout: runsAsked ? 0 : 240_000 };

/** Opens a driver for the length of a test. */
export async function openSubject(url) {
  const { backend } = await openDriver(url);
  onTestFinished(() => backend.close());
  return { backend, features: kindOf(url).features };
}

/** Plays `runs` random scripts on the model and on `subject.backend`, and fails with the shortest that they differ on. */
export async function holdToModel(subject, runs) {
  const property = fc.asyncProperty(scripts(subject.features, subject.delays), (script) => compare(subject, script));
  const settings = { numRuns: Math.ceil((runsAsked || runs) / lanes), includeErrorInReport: true };
  const search = (_, lane) => fc.check(property, { ...settings, seed: seed * lanes + lane, endOnFailure: true });
  const failure = (await Promise.all(Array.from({ length: lanes }, search))).find(({ failed }) => failed);
  if (!failure) return;
  const shrunk = await fc.check(property, {
    ...settings,
    seed: failure.seed,
    path: failure.counterexamplePath,
    interruptAfterTimeLimit: 60_000,
  });
  // A disagreement that doesn't come back is still one.
  throw new Error(fc.defaultReportMessage(shrunk.counterexample ? shrunk : failure));
}

/**
 * Plays one script on both sides, and compares every answer. A backend with limits of its own brings a `Reference` that
 * has them, and may `narrow` a step to what it promises, `blur` an answer, and `catchUp` with the model's time.
 */
export async function compare({ backend, features, Reference = Model, Time = Clock, ...subject }, script) {
  const { backoffs = [0], ...limits } = script.rules;
  const rules = defaultRules({ ...limits, backoffMs: (attempt) => backoffs[attempt - 1] ?? backoffs.at(-1) });
  const clock = new Time();
  const [expectedEffects, effects] = [tally(), tally()];
  const model = new Reference(rules, expectedEffects.add);
  const queue = backend.queue(`model-${randomUUID()}`, rules, effects.add);
  const [reference, driver] = [new ModelQueue(model), queue].map((side) => new Player(side, clock, features));

  async function play(loose) {
    model.advanceTo(await clock.nextStep());
    await subject.catchUp?.(queue, model);
    const step = aim(subject.narrow?.(loose) ?? loose, model, reference.receipts);
    const [expected, actual] = [await reference.play(step), await driver.play(step)].map(subject.blur ?? ((it) => it));
    const where = `step ${clock.starts.length - 1}, ${fc.stringify(step)}`;
    agree(actual, expected, where);
    if (step.do === "counts") agree(effects.totals, expectedEffects.totals, `the effects reported by ${where}`);
  }

  try {
    for (const step of script.steps) await play(step);
    // Whatever differs and hasn't shown yet shows in the lists, or in the order of what is left.
    await play({ do: "counts" });
    for (const state of driver.states) await play({ do: "peek", query: { state, limit: 100 } });
    await play({ do: "reserve", asks: [{ max: 10 }] });
  } finally {
    await driver.settle({ items: driver.receipts.map((_, n) => ({ action: "delete", idOf: n, receiptOf: n })) });
    await driver.deleteQueue();
  }
}

function agree(actual, expected, where) {
  try {
    assert.deepEqual(actual, expected);
  } catch (difference) {
    throw new Error(`The driver (+) and the model (-) differ at ${where}\n${difference.message}`);
  }
}

function tally() {
  const totals = { timedOut: 0, buried: 0, dropped: 0 };
  return { totals, add: (effect, jobs) => (totals[effect] += jobs) };
}

/** Turns "the nth among the buried" into the number of a job, and likewise for receipts. */
function aim({ among, nth, ...step }, model, receipts) {
  if (step.items) return { ...step, items: step.items.map((item) => aimItem(item, model, receipts)) };
  if (among === undefined) return step;
  return { ...step, job: pick(nth, model.inState(among), model.jobs)?.sequence };
}

function aimItem({ among = "held", nth, ...item }, model, receipts) {
  const current = (jobs) => jobs.flatMap((job) => (job.receipt ? [Number(job.receipt)] : []));
  const held = current(model.inState("reserved"));
  const all = [...receipts.keys()].reverse();
  const receiptOf = pick(
    nth,
    { held, crossed: held, late: current(model.inState("ready", "buried")), all }[among],
    all,
  );
  // A crossed receipt is a good one, presented for another job.
  const ofAnotherJob = [...held, ...all].find((other) => receipts[other].id !== receipts[receiptOf].id);
  return { ...item, receiptOf, idOf: among === "crossed" ? ofAnotherJob : receiptOf };
}

function pick(nth, preferred, others) {
  const choices = preferred.length > 0 ? preferred : others;
  return choices[nth % choices.length];
}
