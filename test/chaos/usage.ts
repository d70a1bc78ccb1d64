import { setTimeout as sleep } from "node:timers/promises";
import { connectApi } from "../support/api.ts";
import { freePort, until } from "../support/servers.ts";
import { startGateways } from "./stage.ts";

const SAMPLES = 40;
/** Long enough for idle connections, to clients and to servers, to be closed. */
const REST_MS = 150_000;
/** Flat is within a tenth, plus this much. The resident size is only reported: it counts the embedded store's file. */
const allowances = { heapMiB: 2, files: 10, timers: 10 };

/** A gateway whose `usage()` is its memory, open files (sockets among them) and timers. */
export async function startProbedGateway(own, settings) {
  const port = await freePort();
  const env = { PROBE_PORT: port, NODE_OPTIONS: `--expose-gc --import ${new URL("probe.mjs", import.meta.url)}` };
  const { processes, gateways } = await startGateways(own, [settings], env);
  const probe = await own(connectApi(`http://127.0.0.1:${port}`));
  return { process: processes[0], api: gateways[0], usage: async () => (await probe.get("/")).json };
}

export async function sampleUsage({ usage }, seconds) {
  const samples = [];
  for (const start = performance.now(); samples.length < SAMPLES; samples.push(await usage())) {
    await sleep(Math.max(0, start + (1000 * seconds * (samples.length + 1)) / SAMPLES - performance.now()));
  }
  return samples;
}

/** The median of each quarter. The first is for warming up; the last must be no higher than the second. */
export function trendOf(samples) {
  const size = Math.floor(samples.length / 4);
  const median = (part, name) => part.map((sample) => sample[name]).sort((a, b) => a - b)[Math.floor(size / 2)];
  const quarters = (name) =>
    [0, 1, 2, 3].map((at) => Number(median(samples.slice(at * size, (at + 1) * size), name).toFixed(1)));
  const usage = Object.fromEntries(Object.keys(samples[0]).map((name) => [name, quarters(name)]));
  const failures = Object.entries(allowances)
    .filter(([name, allowance]) => usage[name][3] > usage[name][1] * 1.1 + allowance)
    .map(([name]) => `${name} grew from ${usage[name][1]} to ${usage[name][3]}`);
  return { usage, failures };
}

/** Once the load has ended, files and timers must fall back to what they were `before` it. */
export async function restOf({ usage }, before) {
  let after = before;
  const kept = () => ["files", "timers"].filter((name) => after[name] > before[name] + allowances[name]);
  async function rested() {
    after = await sleep(1000).then(usage);
    return kept().length === 0;
  }
  await until(rested, "the gateway to rest", REST_MS).catch(() => {});
  const counts = ({ files, timers }) => ({ files, timers });
  const failures = kept().map((name) => `${name} stayed at ${after[name]}, from ${before[name]} before the load`);
  return { before: counts(before), after: counts(after), failures };
}
