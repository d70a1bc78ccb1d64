import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../support/servers.ts";
import { Caller } from "../caller.ts";
import { succeeded, uncertain } from "../exchange.ts";
import { checkFlows } from "./flows-checker.ts";

const DRAIN_MS = 60_000;

/** Where a target has several nodes or backends, a job leaves from the first and goes to the second. */
function queuesOf(queues) {
  const [[failing], [, dead], [parking], [, rescued]] = ["failing", "dead", "parking", "rescued"].map(queues);
  return { steps: queues("steps"), failing, dead, parking, rescued };
}

/**
 * Flows that fan out and in, steps that put a follow-up, jobs that fail into a dead-letter queue, and buried jobs that
 * two operators race to move. A job's body is its name. Nothing is sent twice, so each name must arrive once.
 */
export const flows = {
  runsOn: ({ lasting }) => lasting,

  settings(queues) {
    const { failing, dead } = queuesOf(queues);
    // Most faults outlast this window, so it can't be what keeps a job from doubling.
    return { limits: { idempotencyWindow: 1 }, queues: [{ match: failing, maxAttempts: 1, deadLetter: dead }] };
  },

  start({ gateways, queues, chance: shared, ttr, rate, drainMs = DRAIN_MS }) {
    const chance = shared.of("flows");
    const caller = new Caller(gateways, chance);
    const { steps, failing, dead, parking, rescued } = queuesOf(queues);
    const story = { groups: [], deliveries: [] };
    let lastNumber = 0;

    async function putFlow() {
      const flow = `flow-${++lastNumber}`;
      const step = (name, fields) => ({ name: `${flow}/${name}`, queue: chance.pick(steps), ...fields });
      const first = Array.from({ length: 1 + chance.below(6) }, (_, n) => step(chance.oneIn(3) ? `${n}+` : n));
      const join = step("join", { after: first.map(({ name }) => name), delay: chance.pick([undefined, 0.3]) });
      const jobs = [...first, join, step("last", { after: [join.name] })];
      const json = { jobs: jobs.map((job) => ({ ...job, body: job.name })) };
      story.groups.push({ jobs, answer: await caller.attempt("POST", "/v1/flows", { json }) });
    }

    async function putTravellers(from, to) {
      const jobs = Array.from({ length: 3 }, () => ({ name: `${from}-${++lastNumber}`, from, queue: to }));
      const json = { jobs: jobs.map(({ name }) => ({ body: name })) };
      story.groups.push({ jobs, answer: await caller.attempt("POST", `/v1/queues/${from}/batches`, { json }) });
    }

    /** A step whose name ends in + has a follow-up, which says in its meta which delivery put it. */
    function settlementOf(delivery) {
      const { queue, id, receipt, name } = delivery;
      const action = { [failing]: "release", [parking]: "bury" }[queue] ?? "delete";
      if (!name.endsWith("+")) return { queue, id, receipt, action };
      delivery.followUp = { name: `${name}/next`, queue: chance.pick(steps) };
      const put = [{ queue: delivery.followUp.queue, body: delivery.followUp.name, meta: { by: receipt } }];
      return { queue, id, receipt, action, put };
    }

    async function work(queue) {
      const query = { wait: 1, max: 100, ttr };
      const { content, answeredAt } = await caller.attempt("POST", `/v1/queues/${queue}/reservations`, { query });
      const taken = (content.jobs ?? []).map(({ id, receipt, body, meta }) => {
        return { queue, id, receipt, name: body, by: meta?.by, answeredAt };
      });
      story.deliveries.push(...taken);
      // A job that is dropped runs out of time, which is the other way into a dead-letter queue.
      const handled = taken.filter(() => isDraining || !chance.oneIn(30));
      if (handled.length === 0) return;
      await sleep(chance.below(50));
      const { content: answer, ...exchange } = await caller.attempt("POST", "/v1/acks", {
        json: { jobs: handled.map(settlementOf) },
      });
      for (const [index, delivery] of handled.entries()) {
        const result = answer.results?.[index] ?? exchange;
        if (succeeded(result) || uncertain(result))
          delivery.settled = { at: exchange.sentAt, surely: succeeded(result) };
      }
    }

    async function move() {
      await caller.attempt("POST", `/v1/queues/${parking}/move`, { query: { to: rescued } });
      await sleep(chance.below(400));
    }

    let isDraining = false;
    const all = [...steps, failing, dead, parking, rescued];
    const paced = (put) => caller.repeat(() => Promise.all([put(), sleep(60_000 / rate)]));
    const producers = [putFlow, () => putTravellers(failing, dead), () => putTravellers(parking, rescued)].map(paced);
    for (const queue of [...all, ...steps]) caller.repeat(() => work(queue));
    caller.repeat(move);
    caller.repeat(move);

    /** A job on its way may be missed by counts that are taken one after another, so it takes a second look. */
    async function isDrained() {
      const seen = story.deliveries.length;
      for (let look = 0; look < 3; look++) {
        await sleep(300);
        for (const { ready, delayed, reserved, buried, pending, outbox } of await Promise.all(
          all.map((queue) => caller.counts(queue)),
        )) {
          if (ready || delayed || reserved || buried || pending || outbox) return false;
        }
      }
      return story.deliveries.length === seen;
    }

    return {
      close: () => caller.close(),
      async finish() {
        await Promise.all(producers.map((end) => end()));
        isDraining = true;
        // Queues that never empty are for the checker to explain.
        await until(isDrained, "the flows to end", drainMs).catch(() => {});
        await caller.stop();
        const pending = (await Promise.all(steps.map((queue) => caller.list(queue, "pending")))).flat();
        const figures = { "steps and moved jobs": new Set(story.deliveries.map(({ name }) => name)).size };
        const violations = checkFlows({ ...story, pending: pending.map(({ body }) => body) });
        return { history: caller.history, figures, violations };
      },
    };
  },
};
