import { setTimeout as sleep } from "node:timers/promises";
import { until } from "../../support/servers.ts";
import { Caller } from "../caller.ts";

const RETURN_MS = 20_000;

/**
 * Workers that reserve for an hour and acknowledge whatever they get. Only an answer that is lost between the server
 * and a gateway can leave a job reserved or count a second attempt, and the gateway is to undo both.
 */
export const answers = {
  runsOn: ({ lasting }) => lasting,

  start({ gateways, queues, chance, returnMs = RETURN_MS }) {
    const caller = new Caller(gateways, chance.of("answers"));
    const names = queues("answers");
    const violations = [];
    const delivered = new Set();

    for (const queue of names) {
      const path = `/v1/queues/${queue}`;
      caller.repeat(async () => {
        await caller.attempt("POST", `${path}/batches`, { json: { jobs: Array(5).fill({ body: "job" }) } });
        await sleep(60);
      });
      // Without a wait, so that a reserve is on its way whenever a fault strikes, even while puts can't get through.
      const work = async () => {
        const { content } = await caller.attempt("POST", `${path}/reservations`, { query: { max: 2, ttr: 3600 } });
        const { jobs = [] } = content;
        if (jobs.length === 0) return sleep(20);
        for (const { id } of jobs) delivered.add(`${queue} ${id}`);
        for (const { id, attempts } of jobs) if (attempts > 1) violations.push({ kind: "miscounted", queue, id });
        const acks = jobs.map(({ id, receipt }) => ({ queue, id, receipt }));
        await until(
          async () => {
            const { results } = await caller.insist("POST", "/v1/acks", { json: { jobs: acks } });
            return results.every(({ status }) => status < 500);
          },
          "an acknowledgement",
          120_000,
        );
      };
      caller.repeat(work);
      caller.repeat(work);
    }

    async function findStranded(queue, fault) {
      let held = (await caller.list(queue, "reserved")).map(({ id }) => id);
      const areGone = async () => {
        const now = new Set((await caller.list(queue, "reserved")).map(({ id }) => id));
        held = held.filter((id) => now.has(id));
        return held.length === 0;
      };
      // A killed gateway takes with it what it knew, so those jobs rightly wait for their reservations to end.
      if (fault !== "gateway killed") {
        await until(areGone, "jobs to be given back", returnMs).catch(() => {
          const undelivered = held.filter((id) => !delivered.has(`${queue} ${id}`));
          violations.push(...undelivered.map((id) => ({ kind: "stranded", queue, id, fault })));
        });
      }
      if (held.length > 0) await caller.insist("POST", `/v1/queues/${queue}/purge`, { query: { state: "reserved" } });
    }

    return {
      close: () => caller.close(),
      afterFault: ({ name }) => Promise.all(names.map((queue) => findStranded(queue, name))),
      async finish() {
        await caller.stop();
        return { history: caller.history, figures: { "long reservations": delivered.size }, violations };
      },
    };
  },
};
