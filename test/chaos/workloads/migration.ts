import { setTimeout as sleep } from "node:timers/promises";
import { connectApi } from "../../support/api.ts";
import { startGateway } from "../../support/gateway.ts";
import { until } from "../../support/servers.ts";
import { Caller } from "../caller.ts";
import { staged } from "../stage.ts";
import { checkMigration } from "./migration-checker.ts";

const JOBS_PER_STATE = 300;
const JOBS_IN_WORK = 5;
const DRAIN_MS = 60_000;
const states = ["ready", "delayed", "buried"];

async function listAll(caller, queue) {
  const lists = await Promise.all(states.map((state) => caller.list(queue, state)));
  return lists.flat().map(({ id, body: name, state, readyAt, attempts }) => ({ id, name, state, readyAt, attempts }));
}

/** Fills a queue with jobs in every state. A job's body is its name. */
async function fill(caller, queue) {
  const path = `/v1/queues/${queue}`;
  function put(name, length, query = {}) {
    const jobs = Array.from({ length }, (_, at) => ({ body: `${name}-${at}` }));
    return caller.insist("POST", `${path}/batches`, { query, json: { jobs } });
  }
  async function hold(name, max) {
    await put(name, max);
    const { jobs } = await caller.insist("POST", `${path}/reservations`, { query: { max, ttr: 3600 } });
    return jobs.map(({ id, receipt }) => ({ queue, id, receipt }));
  }
  const burials = (await hold("buried", JOBS_PER_STATE)).map((job) => ({ ...job, action: "bury" }));
  await caller.insist("POST", "/v1/acks", { json: { jobs: burials } });
  const inWork = await hold("held", JOBS_IN_WORK);
  await put("ready", JOBS_PER_STATE);
  await put("delayed", JOBS_PER_STATE, { delay: 86_400 });
  return { queue, inWork, before: await listAll(caller, queue) };
}

/**
 * Each fault strikes while two operators migrate a queue from the embedded store to Redis, and a producer and a worker
 * use it. Afterwards the migration is taken to its end, as `jobgate migrate` does when it is run again.
 */
export const migration = {
  runsOn: ({ formerBackend }) => formerBackend !== undefined,

  /** Strands one queue for each fault, through a gateway that knows only the former backend. */
  prepare: ({ formerBackend, queues, faults, chance }) =>
    staged(async (own) => {
      const { url } = await own(startGateway({ backends: { main: formerBackend } }));
      const caller = new Caller([await own(connectApi(url))], chance);
      const stranded = [];
      while (stranded.length < faults) stranded.push(await fill(caller, queues(`migrating${stranded.length}`)[1]));
      return stranded;
    }),

  start({ gateways, chance: shared, ttr, prepared: stranded, drainMs = DRAIN_MS }) {
    const chance = shared.of("migration");
    const caller = new Caller(gateways, chance);
    const violations = [];
    let migrated = 0;
    let endRound;

    async function begin({ queue, inWork, before }) {
      const path = `/v1/queues/${queue}`;
      const delivered = [];
      let remaining = before.length;

      // Ever smaller calls, so that one is under way for as long as the fault lasts.
      async function migrateSome() {
        const query = { max: 1 + chance.below(remaining / 40) };
        const { content } = await caller.attempt("POST", `${path}/migrate`, { query });
        remaining = content.remaining ?? remaining;
        if (content.moved === 0) await sleep(50);
      }

      async function produceAndWork() {
        await caller.attempt("POST", `${path}/jobs`, { body: "new" });
        const { content } = await caller.attempt("POST", `${path}/reservations`, { query: { max: 5, ttr } });
        const { jobs = [] } = content;
        delivered.push(...jobs.map(({ id, body: name }) => ({ id, name })));
        const acks = [...jobs.map(({ id, receipt }) => ({ queue, id, receipt })), ...inWork.slice(0, 1)];
        if (acks.length > 0) await caller.attempt("POST", "/v1/acks", { json: { jobs: acks } });
        await sleep(50);
      }

      async function isOver() {
        await caller.insist("POST", "/v1/acks", { json: { jobs: inWork } });
        await caller.insist("POST", `${path}/migrate`);
        const { stranded, outbox, reserved } = await caller.counts(queue);
        return !stranded && !outbox && !reserved;
      }

      const ends = [migrateSome, migrateSome, produceAndWork].map((step) => caller.repeat(step));
      await until(() => remaining < before.length, "the migration to begin");
      return async () => {
        await Promise.all(ends.map((end) => end()));
        const isStuck = !(await until(isOver, "the migration to end", drainMs).catch(() => false));
        const found = checkMigration({ before, delivered, after: await listAll(caller, queue), isStuck });
        violations.push(...found.map((violation) => ({ ...violation, queue })));
        migrated += before.length;
        await caller.insist("DELETE", path);
      };
    }

    return {
      close: () => caller.close(),
      async beforeFault() {
        endRound = await begin(stranded.shift());
      },
      afterFault: () => endRound(),
      finish: async () => ({ history: caller.history, figures: { "migrated jobs": migrated }, violations }),
    };
  },
};
