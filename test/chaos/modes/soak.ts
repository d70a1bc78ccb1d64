import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { spawnKestrel } from "../../support/kestrel.ts";
import { redisCall, startBeanstalkd, startRedis, until } from "../../support/servers.ts";
import { Chance } from "../chance.ts";
import { Load } from "../load.ts";
import { staged } from "../stage.ts";
import { targets } from "../targets/index.ts";
import { restOf, sampleUsage, startProbedGateway, trendOf } from "../usage.ts";
import { judge } from "../verdict.ts";

const DROPS_PER_SECOND = 50;
const lastingBackends = ["embedded", "redis"];

/** Clients that send a request, or part of one, and then close or reset their connection. */
function startDropping(port, names, followed, chance) {
  const head = (line, ...headers) => [`${line} HTTP/1.1`, "Host: localhost", ...headers, "", ""].join("\r\n");
  const idle = () => `${chance.pick(names)}-idle-${chance.below(20)}`;
  const requests = [
    () => head(`POST /v1/queues/${idle()}/reservations?wait=300`),
    () => head(`POST /v1/reservations?wait=300&${names.map((name) => `queue=${name}-idle-0`).join("&")}`),
    () => `${head(`POST /v1/queues/${idle()}/jobs`, "Content-Length: 50000")}${"x".repeat(20_000)}`,
    () => `${head(`POST /v1/queues/${idle()}/batches`, "Transfer-Encoding: chunked")}9\r\n{"jobs":[\r\n`,
    () => head(`GET ${chance.pick(followed)}/events`),
    () => head(`GET ${chance.pick(followed)}/result?wait=300`),
    () => "POST /v1/que",
  ];
  const dropping = { dropped: 0, close: () => clearInterval(timer) };
  const timer = setInterval(() => {
    const socket = connect(port, "127.0.0.1", async () => {
      socket.write(chance.pick(requests)());
      await sleep(chance.below(1000));
      if (chance.oneIn(2) && !socket.destroyed) socket.resetAndDestroy();
      else socket.destroy();
      dropping.dropped++;
    }).on("error", () => {});
  }, 1000 / DROPS_PER_SECOND);
  return dropping;
}

/** One gateway on all four kinds of backend, under a steady load and clients that keep hanging up. */
export const runSoak = ({ seed, seconds, rate }) =>
  staged(async (own) => {
    const chance = new Chance(seed);
    const [redis, beanstalkd, kestrel] = await Promise.all([startRedis(), startBeanstalkd(), spawnKestrel()].map(own));
    const [embedded] = (await targets.embedded(own)).backends;
    const backends = {
      embedded,
      redis: redis.url,
      beanstalkd: beanstalkd.url,
      // Each job in work takes a connection, so a larger pool swings by hundreds with the backlog and hides a leak.
      kestrel: { url: kestrel.url, connections: 32 },
    };
    const names = Object.keys(backends);
    const gateway = await startProbedGateway(own, {
      backends,
      queues: names.map((name) => ({ match: `${name}-*`, backend: name })),
      limits: { idempotencyWindow: 5 },
    });
    const { api } = gateway;
    const kept = lastingBackends.map((name) => api.queue(`${name}-followed`));
    const followed = await Promise.all(kept.map(async (queue) => queue.jobPath(await queue.put("job", { keep: 1 }))));

    const before = await gateway.usage();
    const shared = { gateways: [api], chance, rate: rate / names.length, ttr: 3, unruly: true, impatient: true };
    const statuses = (await api.get("/v1/backends")).json.backends;
    const loads = await Promise.all(
      statuses.map(({ name, features }) => own(new Load({ ...shared, queues: [`${name}-jobs`], features }))),
    );
    const dropping = await own(startDropping(gateway.process.port, names, followed, chance.of("dropping")));
    const { usage, failures } = trendOf(await sampleUsage(gateway, seconds));
    dropping.close();

    const verdicts = await Promise.all(
      loads.map(async (load, at) => judge(await load.finish(), { lasting: lastingBackends.includes(names[at]) })),
    );
    for (const [at, { violations, evidence }] of verdicts.entries()) {
      if (evidence) failures.push(`${names[at]}: ${JSON.stringify(violations)}, see ${evidence}`);
    }
    for (const queue of kept) await queue.ack((await queue.reserve())[0]);
    await until(async () => (await redisCall(redis.port, "DBSIZE")) === 0).catch(async () => {
      failures.push(`Redis keeps ${(await redisCall(redis.port, "KEYS", "*")).slice(0, 10).join(" ")}`);
    });
    const rest = await restOf(gateway, before);
    failures.push(...rest.failures);
    const total = (name) => verdicts.reduce((sum, verdict) => sum + verdict[name], 0);
    return { requests: total("requests"), jobs: total("jobs"), dropped: dropping.dropped, ...rest, usage, failures };
  });
