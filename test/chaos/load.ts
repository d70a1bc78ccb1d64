import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../support/servers.ts";
import { bodyOf } from "./bodies.ts";
import { succeeded, uncertain, worthRepeating } from "./exchange.ts";
import { Recorder } from "./recorder.ts";

const PRODUCERS_PER_QUEUE = 4;
const WORKERS_PER_QUEUE = 2;
const AFTER_FAILURE_MS = 100;
const TRIES = 5;
const DRAIN_MS = 180_000;

/**
 * Producers and workers, which start at once and run until `finish`.
 *
 * `rate` is the jobs a second to aim for, and `ttr` is in seconds. `unruly` workers also release, drop and outstay
 * some of their jobs, and `impatient` ones hang up on their polls. `route` turns an actor's gateway into the one to use.
 * A `recorder` may speak another protocol than the API.
 */
export class Load {
  readonly recorder;
  #producing = true;
  #working = true;
  #lastNumber = 0;
  readonly #producers;
  readonly #tasks = new Set();

  constructor(readonly options) {
    const { gateways, queues, chance } = options;
    this.recorder = options.recorder ?? new Recorder(gateways);
    const actors = (role, count, act) =>
      queues.flatMap((queue) =>
        Array.from({ length: count }, (_, index) =>
          act(queue, index % gateways.length, chance.of(`${role} ${index} of ${queue}`)),
        ),
      );
    this.#producers = actors("producer", PRODUCERS_PER_QUEUE, (...actor) => this.#produce(...actor));
    actors("worker", WORKERS_PER_QUEUE, (...actor) => this.#track(this.#work(...actor)));
  }

  /** Stops putting, lets the workers drain the queues, and resolves with the history. */
  async finish() {
    this.#producing = false;
    await Promise.all(this.#producers);
    // A backlog may take long on a busy machine. One that stops shrinking is for the checker to explain.
    for (let fewest = Number.POSITIVE_INFINITY, isShrinking = true; isShrinking && fewest > 0; ) {
      const shrinks = async () => {
        const left = await this.#jobsLeft();
        if (left >= fewest) return false;
        fewest = left;
        return true;
      };
      isShrinking = await until(shrinks, "the queues to drain", DRAIN_MS).catch(() => false);
    }
    await this.close();
    return this.recorder.history;
  }

  async close() {
    this.#producing = this.#working = false;
    while (this.#tasks.size > 0) await Promise.all(this.#tasks);
  }

  async #jobsLeft() {
    const { gateways, queues } = this.options;
    await sleep(100);
    const counts = await Promise.all(queues.map((queue) => gateways[0].queue(queue).counts()));
    return counts.reduce((sum, { ready, delayed, reserved }) => sum + ready + delayed + reserved, 0);
  }

  #track(task) {
    this.#tasks.add(task);
    task.then(() => this.#tasks.delete(task));
  }

  #route(gateway) {
    return this.options.route?.(gateway) ?? gateway;
  }

  async #produce(queue, gateway, chance) {
    const { rate, queues, features, ttr } = this.options;
    const share = rate / (queues.length * PRODUCERS_PER_QUEUE);
    while (this.#producing) {
      const count = chance.oneIn(2) ? 1 : 1 + chance.below(Math.min(share / 4, this.recorder.largestBatch));
      const paced = sleep((1000 * count) / share);
      const bodies = Array.from({ length: count }, () => bodyOf(++this.#lastNumber, chance));
      const offered = { ttr, priority: chance.below(3), key: `key-${chance.below(5)}` };
      const query = Object.fromEntries(Object.entries(offered).filter(([name]) => features.includes(name)));
      const idempotent = features.includes("idempotency") && chance.oneIn(4);
      const headers = idempotent ? { "idempotency-key": `put-${this.#lastNumber}` } : {};
      for (let tried = 0; tried < TRIES; tried++) {
        const next = this.#route((gateway + tried) % this.options.gateways.length);
        const answer = await this.recorder.put(next, queue, bodies, { query, headers });
        if (!worthRepeating(answer) || (uncertain(answer) && !idempotent)) break;
        await sleep(AFTER_FAILURE_MS);
      }
      await paced;
    }
  }

  async #work(queue, gateway, chance) {
    const { ttr, impatient } = this.options;
    /** Jobs that are done, for the next reserve to acknowledge. */
    let acks = [];
    while (this.#working) {
      const query = { wait: chance.pick([0, 1, 1]), max: chance.pick([1, 100, 100, 200]), ttr };
      const patienceMs = impatient && this.#producing && chance.oneIn(4) ? chance.below(50) : undefined;
      const answer = await this.recorder.reserve(this.#route(gateway), queue, query, { patienceMs, acks });
      const unsettled = acks.filter((_, index) => worthRepeating(answer.settled[index]));
      this.#track(this.#handle(queue, unsettled, AFTER_FAILURE_MS, ["delete"], chance));
      const unruly = this.options.unruly && this.#producing;
      const odd = answer.jobs.filter(() => unruly && chance.oneIn(25));
      const usual = answer.jobs.filter((job) => !odd.includes(job));
      acks = this.recorder.canAckInReserve && chance.oneIn(2) ? usual : [];
      if (acks.length === 0) this.#track(this.#handle(queue, usual, chance.below(200), ["delete"], chance));
      const actions = chance.pick([[], ["release"], ["release", "delete"], ["touch", "delete"], ["delete"]]);
      // Often about when the reservation runs out, so that an old receipt meets the job's next worker.
      const workMs = chance.oneIn(2) ? chance.below(200) : 1000 * ttr + chance.between(-100, 300);
      this.#track(this.#handle(queue, odd, workMs, actions, chance));
      await sleep(succeeded(answer) ? 20 : AFTER_FAILURE_MS);
    }
    await this.#handle(queue, acks, 0, ["delete"], chance);
  }

  async #handle(queue, jobs, workMs, actions, chance) {
    if (jobs.length === 0) return;
    await sleep(workMs);
    for (const action of actions) {
      let rest = jobs;
      for (let tried = 0; tried < TRIES && rest.length > 0; tried++) {
        if (tried > 0) await sleep(AFTER_FAILURE_MS);
        const gateway = this.#route(chance.below(this.options.gateways.length));
        const answer = await this.recorder.settle(gateway, queue, action, rest);
        rest = rest.filter((_, index) => worthRepeating(answer.jobs[index]));
      }
    }
  }
}
