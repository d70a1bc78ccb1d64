import { setTimeout as sleep } from "node:timers/promises";
import { exchangeWith, succeeded, worthRepeating } from "./exchange.ts";

const AFTER_FAILURE_MS = 100;
const PATIENCE_MS = 120_000;

/** Sends requests through any gateway, and runs the loops that make them. `history` has every exchange. */
export class Caller {
  history = [];
  #stopped = false;
  #loops = [];

  constructor(
    readonly gateways,
    readonly chance,
  ) {}

  /** Sends once, and resolves with the exchange and the answer's `content`, whatever happens. */
  async attempt(method, path, { patienceMs, ...options } = {}) {
    const exchange = { request: `${method} ${path}`, waitMs: 1000 * (options.query?.wait ?? 0) };
    this.history.push(exchange);
    const content = await exchangeWith(this.chance.pick(this.gateways), exchange, [method, path, options], patienceMs);
    if (worthRepeating(exchange)) await sleep(AFTER_FAILURE_MS);
    return { ...exchange, content };
  }

  /** Repeats a request until it succeeds, and resolves with the answer's content. */
  async insist(method, path, options) {
    const deadline = performance.now() + PATIENCE_MS;
    for (;;) {
      const answer = await this.attempt(method, path, options);
      if (succeeded(answer)) return answer.content;
      if (worthRepeating(answer) && performance.now() < deadline) continue;
      throw new Error(`${answer.request} got ${answer.status} ${answer.code}: ${answer.detail}`);
    }
  }

  counts(queue) {
    return this.insist("GET", `/v1/queues/${queue}`);
  }

  async list(queue, state) {
    const jobs = [];
    let cursor;
    do {
      const page = await this.insist("GET", `/v1/queues/${queue}/jobs`, { query: { state, limit: 100, cursor } });
      jobs.push(...page.jobs);
      cursor = page.next ?? undefined;
    } while (cursor);
    return jobs;
  }

  /** Runs `step` again and again. Gives a function that ends the loop and rejects if a step did. */
  repeat(step) {
    let isEnding = false;
    const loop = (async () => {
      while (!isEnding && !this.#stopped) await step();
    })();
    loop.catch(() => {});
    this.#loops.push(loop);
    return () => {
      isEnding = true;
      return loop;
    };
  }

  async stop() {
    this.#stopped = true;
    await Promise.all(this.#loops);
  }

  close() {
    return this.stop().catch(() => {});
  }
}
