import { setTimeout as sleep } from "node:timers/promises";
import { staged } from "../stage.ts";
import { targets } from "../targets/index.ts";
import { sampleUsage, startProbedGateway, trendOf } from "../usage.ts";
import { tally } from "../verdict.ts";

const FACTOR = 5;
const BATCH_JOBS = 500;
const WORKERS = 4;
/** Producers are finite. A put that falls due while all of them wait for an answer is counted as unsent. */
const MAX_PRODUCERS = 400;

const batch = {
  body: Buffer.from(`"${"x".repeat(98)}"\n`.repeat(BATCH_JOBS)),
  headers: { "content-type": "application/x-ndjson" },
};

const put = (api, queue) =>
  api.post(`${queue.path}/batches`, batch).then(
    (answer) => (answer.status === 201 ? "201" : `${answer.status} ${answer.json.code}`),
    (error) => `no answer ${error.code}`,
  );

async function work(queue) {
  const jobs = await queue.reserve({ wait: 1, max: BATCH_JOBS });
  return jobs.length === 0 ? 0 : (await queue.ackAll(jobs)).filter(({ status }) => status === 204).length;
}

/** Runs `step` in a few loops until `ended` resolves, and adds up what it gives. */
async function repeat(step, ended) {
  let running = true;
  let sum = 0;
  const loops = Array.from({ length: WORKERS }, async () => {
    while (running) await step().then((count) => (sum += count));
  });
  await Promise.all([...loops, ended.finally(() => (running = false))]);
  return sum;
}

/** Jobs a second that are put, reserved and acknowledged, by clients that each wait for their answers. */
async function capacityOf(api, seconds) {
  const queue = api.queue("capacity");
  const start = performance.now();
  const jobs = await repeat(() => put(api, queue).then(() => work(queue)), sleep(1000 * seconds));
  return (1000 * jobs) / (performance.now() - start);
}

/** Puts at a fixed rate, however slowly the answers come, until `ended` resolves. */
async function offer(api, queue, jobsPerSecond, ended) {
  const answers = [];
  const open = new Set();
  const start = performance.now();
  const timer = setInterval(() => {
    while (answers.length + open.size < ((performance.now() - start) * jobsPerSecond) / BATCH_JOBS / 1000) {
      if (open.size >= MAX_PRODUCERS) {
        answers.push("unsent");
        continue;
      }
      const putting = put(api, queue).then((answer) => open.delete(putting) && answers.push(answer));
      open.add(putting);
    }
  }, 10);
  await ended.finally(() => clearInterval(timer));
  await Promise.all(open);
  return tally(answers);
}

/** Measures what one gateway can serve, then offers it five times that while workers go on. */
export const runOverload = ({ target, seconds }) =>
  staged(async (own) => {
    const [main] = (await targets[target](own, 1)).backends;
    const gateway = await startProbedGateway(own, { backends: { main } });
    const { api } = gateway;
    await capacityOf(api, seconds / 20);
    const capacity = Math.round(await capacityOf(api, seconds / 10));

    // They connect beforehand, so that a rise in sockets is the gateway's doing.
    const queue = api.queue("overload");
    await Promise.all(Array.from({ length: MAX_PRODUCERS }, () => api.get("/healthz")));
    const sampling = sampleUsage(gateway, seconds);
    const workErrors = [];
    const tryWork = () => work(queue).catch((error) => workErrors.push(error.message) && sleep(100, 0));
    const [samples, puts, worked] = await Promise.all([
      sampling,
      offer(api, queue, FACTOR * capacity, sampling),
      repeat(tryWork, sampling),
    ]);

    const { usage, failures } = trendOf(samples);
    const jobs = BATCH_JOBS * (puts[201] ?? 0);
    const { ready, reserved } = await queue.counts();
    if (worked + ready + reserved < jobs) failures.push(`${jobs - worked - ready - reserved} jobs are unaccounted for`);
    if (workErrors.length > 0) failures.push(`${workErrors.length} workers' requests failed: ${workErrors[0]}`);
    for (const [answer, times] of Object.entries(puts)) {
      if (!/^(201|503 overloaded|unsent)$/.test(answer)) failures.push(`${times} puts got ${answer}`);
    }
    return { capacity, puts, jobs, workedPerSecond: Math.round(worked / seconds), usage, failures };
  });
