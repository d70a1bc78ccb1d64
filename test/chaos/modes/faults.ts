import { setTimeout as sleep } from "node:timers/promises";
import { startRedis } from "../../support/servers.ts";
import { startCanary } from "../canary.ts";
import { Chance } from "../chance.ts";
import { isOk } from "../exchange.ts";
import { Load } from "../load.ts";
import { staged, startGateways } from "../stage.ts";
import { targets } from "../targets/index.ts";
import { answersOf, nameOf, tally, verdictOf } from "../verdict.ts";
import { workloads } from "../workloads/index.ts";

/** A call's deadline and a reservation's length, in seconds. Both are short, so that a brief fault outlasts them. */
const TIMEOUT = 2;
const TTR = 3;

const twoQueues = (label) => [`${label}-a`, `${label}-b`];

const bystanderRule = { match: "bystander", backend: "other" };

/** One gateway's configuration, from what the target and each workload ask for. */
function settingsOf(parts) {
  const backends = Object.entries(Object.assign({}, ...parts.map((part) => part.backends)));
  return {
    ...Object.assign({}, ...parts),
    backends: Object.fromEntries(backends.map(([name, backend]) => [name, { ...backend, timeout: TIMEOUT }])),
    queues: parts.flatMap((part) => part.queues ?? []),
  };
}

/** Strikes one target with `faults` faults, one at a time, dealing each of its kinds once before any comes again. */
export const runFaults = ({ target, seed, faults: count, rate, only, load: names }) =>
  staged(async (own) => {
    const chance = new Chance(`${seed}/${target}`);
    const asked = names.map((name) => workloads[name]);
    const setup = await targets[target](own, Math.max(...asked.map(({ gateways = 2 }) => gateways)));
    const { backends, faults, lasting, queues = twoQueues, formerBackend, beforeDrain } = setup;
    const chosen = asked.filter(({ runsOn }) => !runsOn || runsOn(setup));
    if (chosen.length === 0) throw new Error(`${names.join(" and ")} can't run on ${target}.`);
    const kinds = faults.filter(({ name }) => name.includes(only ?? ""));
    if (kinds.length === 0) throw new Error(`${target} has no fault whose name contains "${only}".`);
    const other = { backends: { other: { url: (await own(startRedis())).url } }, queues: [bystanderRule] };
    const parts = [setup.settings ?? {}, other, ...chosen.map(({ settings }) => settings?.(queues) ?? {})];
    const settings = backends.map((main) => settingsOf([{ backends: { main } }, ...parts]));
    const prepared = await Promise.all(
      chosen.map(({ prepare }) => prepare?.({ formerBackend, queues, faults: count, chance })),
    );
    const { processes, gateways, sqsPorts, features } = await startGateways(own, settings);
    const canaries = await Promise.all(
      gateways.flatMap((gateway, index) =>
        queues(`canary${index}`).map((name) =>
          own(startCanary(gateways.at(index - 1).queue(name), gateway.queue(name))),
        ),
      ),
    );
    const served = () => Promise.all(canaries.map((canary) => canary.served()));
    await served();

    const shared = { gateways, chance, ttr: TTR };
    const scene = { ...shared, queues, rate, features, lasting, settings: settings[0], processes, sqsPorts };
    const running = await Promise.all(chosen.map(({ start }, at) => own(start({ ...scene, prepared: prepared[at] }))));
    const bystander = await own(new Load({ ...shared, queues: ["bystander"], rate: 10, features: [] }));
    const struck = [];
    for (let deck = []; struck.length < count; ) {
      if (deck.length === 0) deck = chance.shuffle(kinds);
      const { name, hitsGateway, prepare, strike } = deck.pop();
      await Promise.all([prepare?.(), sleep(chance.between(500, 2000))]);
      await Promise.all(running.map(({ beforeFault }) => beforeFault?.()));
      const struckAt = performance.now();
      await strike({ chance, processes });
      const backAt = performance.now();
      await served().catch((cause) => {
        const logs = processes.map(({ output }) => output).join("\n");
        throw new Error(`${target} did not resume after fault ${struck.length + 1}, "${name}".\n${logs}`, { cause });
      });
      struck.push({ name, hitsGateway, struckAt, backAt, resumedAt: performance.now() });
      await Promise.all(running.map(({ afterFault }) => afterFault?.({ name })));
    }

    await beforeDrain?.();
    const [otherHistory, ...findings] = await Promise.all([bystander, ...running].map((load) => load.finish()));
    const verdict = await verdictOf(findings, { faults: struck, processes });
    const history = findings.flatMap((finding) => finding.history);
    const measured = struck.map((fault) => measure(fault, struck, history, otherHistory));
    return { ...verdict, faults: measured, failures: [...failuresOf(measured), ...refusalsIn(history)] };
  });

function measure(fault, struck, history, otherHistory) {
  const overlaps = ({ sentAt, answeredAt }, { struckAt, resumedAt }) => sentAt < resumedAt && answeredAt > struckAt;
  // A gateway that is dead or frozen keeps no deadline, for any backend.
  const excused = (exchange) => struck.some((any) => any.hitsGateway && overlaps(exchange, any));
  const during = (exchanges) => exchanges.filter((exchange) => overlaps(exchange, fault));
  const [mine, others] = [history, otherHistory].map((exchanges) => during(exchanges).filter((one) => !excused(one)));
  const slowest = (exchanges) =>
    Math.round(exchanges.reduce((most, one) => Math.max(most, one.answeredAt - one.sentAt - (one.waitMs ?? 0)), 0));
  const errors = (exchanges) => {
    const failed = exchanges.map((exchange) => answersOf(exchange).find(isError)).filter(Boolean);
    return tally(failed.map(nameOf));
  };
  return {
    name: fault.name,
    outageMs: Math.round(fault.backAt - fault.struckAt),
    resumeMs: Math.round(fault.resumedAt - fault.backAt),
    slowestMs: slowest(mine),
    errors: errors(mine),
    otherSlowestMs: slowest(others),
    otherErrors: errors(others),
  };
}

/** Unruly workers earn their 404s and 409s. */
const isError = (answer) => !isOk(answer) && answer.status !== 404 && answer.status !== 409;

/** A request that is refused as wrong, at any time, would leave its workload with nothing to check. */
function refusalsIn(history) {
  const wrong = history
    .flatMap(answersOf)
    .filter((answer) => isError(answer) && ![0, 503, 504].includes(answer.status));
  const kinds = tally(wrong.map((answer) => `${nameOf(answer)} ${answer.detail ?? ""}`));
  return Object.entries(kinds).map(([answer, times]) => `${times} requests got ${answer}`);
}

function failuresOf(measured) {
  return measured.flatMap(({ name, errors, otherErrors }) => [
    ...Object.keys(errors)
      .filter((answer) => !/^50[34] /.test(answer))
      .map((answer) => `${name}: a request got ${answer}`),
    ...Object.keys(otherErrors).map((answer) => `${name}: a request to the other backend got ${answer}`),
  ]);
}
