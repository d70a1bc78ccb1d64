import { setTimeout as sleep } from "node:timers/promises";
import { Chance } from "../chance.ts";
import { succeeded } from "../exchange.ts";
import { Load } from "../load.ts";
import { staged, startGateways } from "../stage.ts";
import { targets } from "../targets/index.ts";
import { answersOf, judge, nameOf, tally } from "../verdict.ts";

const HEALTH_CHECK_MS = 250;

/** Routes as a load balancer does: to a gateway whose last `/readyz` was good. */
function startBalancer(gateways) {
  const ready = gateways.map(() => true);
  const timer = setInterval(() => {
    for (const [index, gateway] of gateways.entries()) {
      gateway
        .get("/readyz")
        .then(succeeded, () => false)
        .then((isReady) => (ready[index] = isReady));
    }
  }, HEALTH_CHECK_MS);
  return {
    route: (wanted) => (ready[wanted] || !ready.includes(true) ? wanted : ready.indexOf(true)),
    close: () => clearInterval(timer),
  };
}

/** Stops each of two gateways in turn with SIGTERM, and starts it again. No request may fail, and no job come twice. */
export const runRestart = ({ target, seed, faults: count, rate }) =>
  staged(async (own) => {
    const chance = new Chance(`${seed}/${target}`);
    const { backends, lasting } = await targets[target](own, 2);
    if (backends.length < 2) throw new Error(`${target} has one gateway, and a rolling restart takes two.`);
    const settings = backends.map((main) => ({ backends: { main } }));
    const { processes, gateways, features } = await startGateways(own, settings);
    const { route } = await own(startBalancer(gateways));
    const load = await own(new Load({ gateways, route, queues: ["a", "b"], rate, features, chance, ttr: 20 }));

    const failures = [];
    for (let turn = 0; turn < count; turn++) {
      await sleep(chance.between(1000, 2000));
      const gateway = processes[turn % processes.length];
      await gateway.stop("SIGTERM");
      if (gateway.child.exitCode !== 0) failures.push(`a gateway exited with ${gateway.child.exitCode}`);
      await gateway.start();
    }

    const history = await load.finish();
    const verdict = await judge(history, { lasting, processes });
    // A balancer takes a refused connection to the next gateway, as the load does.
    const failed = history.flatMap((exchange) => {
      const answer = answersOf(exchange).find((one) => !succeeded(one) && one.code !== "ECONNREFUSED");
      return answer ? `${exchange.kind}s got ${nameOf(answer)}` : [];
    });
    failures.push(...Object.entries(tally(failed)).map(([what, times]) => `${times} ${what}`));
    if (verdict.deliveries !== verdict.jobs)
      failures.push(`${verdict.jobs} jobs took ${verdict.deliveries} deliveries`);
    return { ...verdict, restarts: count, failures };
  });
