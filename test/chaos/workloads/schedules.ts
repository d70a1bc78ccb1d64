import { until } from "../../support/servers.ts";
import { Caller } from "../caller.ts";
import { tally } from "../verdict.ts";

const PERIOD_MS = 2000;
const CATCH_UP_MS = 60_000;

/** Schedules that make up for the ticks that they miss. Each tick must put one job; where jobs have no meta, at least one. */
export const schedules = {
  gateways: 3,

  async start({ gateways, queues, features, chance, ttr, count = 100, catchUpMs = CATCH_UP_MS }) {
    const caller = new Caller(gateways, chance.of("schedules"));
    const names = queues("ticks");
    const all = Array.from({ length: count }, (_, n) => ({
      path: `/v1/queues/${names[n % names.length]}/schedules/s${n}`,
      /** For the id of each job that came, the time of its tick. */
      jobs: new Map(),
    }));
    for (const [n, schedule] of all.entries()) {
      const json = { cron: `*/${PERIOD_MS / 1000} * * * * *`, catchUp: "all", job: { body: String(n) } };
      await caller.insist("PUT", schedule.path, { json });
      schedule.since = Date.now();
    }

    for (const queue of names) {
      caller.repeat(async () => {
        const query = { wait: 1, max: 100, ttr };
        const { jobs = [] } = (await caller.attempt("POST", `/v1/queues/${queue}/reservations`, { query })).content;
        if (jobs.length === 0) return;
        for (const { id, body, meta } of jobs) all[Number(body)].jobs.set(id, Date.parse(meta?.["scheduled-at"]));
        await caller.attempt("POST", "/v1/acks", {
          json: { jobs: jobs.map(({ id, receipt }) => ({ queue, id, receipt })) },
        });
      });
    }

    function ticksOf({ since }, end) {
      const first = Math.floor(since / PERIOD_MS) + 1;
      return Array.from({ length: Math.floor(end / PERIOD_MS) - first + 1 }, (_, n) => (first + n) * PERIOD_MS);
    }

    function violationsOf(schedule, end) {
      const { path, jobs } = schedule;
      const ticks = ticksOf(schedule, end);
      if (!features.includes("meta")) return jobs.size < ticks.length ? [{ kind: "lost", path }] : [];
      const jobsAt = tally(jobs.values());
      const of = (kind, times) => times.map((at) => ({ kind, path, at }));
      const seen = Object.keys(jobsAt).map(Number);
      return [
        ...of(
          "lost",
          ticks.filter((at) => !jobsAt[at]),
        ),
        ...of(
          "doubled",
          seen.filter((at) => jobsAt[at] > 1),
        ),
        ...of(
          "invented",
          seen.filter((at) => at % PERIOD_MS !== 0),
        ),
      ];
    }

    return {
      close: () => caller.close(),
      async finish() {
        const end = Date.now();
        const violations = () => all.flatMap((schedule) => violationsOf(schedule, end));
        const haveCome = () => violations().every(({ kind }) => kind !== "lost");
        await until(haveCome, "the last ticks", catchUpMs).catch(() => {});
        for (const { path } of all) await caller.attempt("DELETE", path);
        await caller.stop();
        const ticks = all.reduce((sum, schedule) => sum + ticksOf(schedule, end).length, 0);
        return { history: caller.history, figures: { ticks }, violations: violations() };
      },
    };
  },
};
