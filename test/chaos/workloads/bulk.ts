import { setTimeout as sleep } from "node:timers/promises";
import { Caller } from "../caller.ts";
import { succeeded, uncertain } from "../exchange.ts";

const BATCH = 1000;
/** Enough for several slices, so that a put can come between two. */
const EARLY_BATCHES = 3;
const LATE_BATCH = 20;
const LATE_PUTS = 5;

const operations = [
  { state: "ready", request: (path) => ["POST", `${path}/purge`, { query: { state: "ready" } }] },
  { state: "ready", request: (path) => ["DELETE", path, {}] },
  { state: "delayed", needs: "kick", request: (path) => ["POST", `${path}/kick`, { query: { state: "delayed" } }] },
];

/**
 * Fills a queue, starts a purge, a deletion or a kick, and puts more jobs once that is seen to have begun. They must all
 * stay, also if the caller hangs up; and the earlier ones must all be gone if it succeeded.
 */
export const bulk = {
  start({ gateways, queues, features, chance: shared, pauseMs = 1500 }) {
    const chance = shared.of("bulk");
    const caller = new Caller(gateways, chance);
    const usable = operations.filter(({ needs }) => !needs || features.includes(needs));
    const names = queues("bulk");
    const violations = [];
    let [rounds, judged] = [0, 0];

    async function put(path, state, count) {
      const query = state === "delayed" ? { delay: 3600 } : {};
      return caller.attempt("POST", `${path}/batches`, { query, json: { jobs: Array(count).fill({ body: "job" }) } });
    }

    async function play(queue, { state, request }) {
      const path = `/v1/queues/${queue}`;
      for (let batch = 0; batch < EARLY_BATCHES; batch++) if (!succeeded(await put(path, state, BATCH))) return;

      const [method, target, options] = request(path);
      const patienceMs = chance.oneIn(4) ? chance.between(5, 100) : undefined;
      let answer;
      const operation = caller.attempt(method, target, { ...options, patienceMs }).then((it) => (answer = it));
      for (let hasBegun = false; !hasBegun; ) {
        const wasAnswered = answer !== undefined;
        hasBegun = (await caller.counts(queue))[state] < EARLY_BATCHES * BATCH;
        if (wasAnswered && !hasBegun && !succeeded(answer)) return;
        hasBegun ||= wasAnswered;
      }

      const late = [];
      while (late.length < LATE_PUTS) late.push(await put(path, state, LATE_BATCH));
      await operation;
      const least = late.filter(succeeded).length * LATE_BATCH;
      const most = succeeded(answer) ? least + late.filter(uncertain).length * LATE_BATCH : Infinity;
      // One whose caller hung up, or whose slice was held up, may still be at work.
      if (!succeeded(answer)) await sleep(300);
      const left = (await caller.counts(queue))[state];
      judged++;
      if (left < least) violations.push({ kind: "overreached", answer, least, left });
      if (left > most) violations.push({ kind: "unfinished", answer, most, left });
    }

    caller.repeat(async () => {
      const queue = `${++rounds}-${chance.pick(names)}`;
      await play(queue, chance.pick(usable));
      await caller.insist("DELETE", `/v1/queues/${queue}`);
      await sleep(pauseMs);
    });

    return {
      close: () => caller.close(),
      async finish() {
        await caller.stop();
        const history = caller.history.filter(({ code }) => code !== "abandoned");
        return { history, figures: { "bulk operations": judged }, violations };
      },
    };
  },
};
