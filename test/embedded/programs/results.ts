// Fills the disk with results and reasons, restarts, deletes the queue, and prints how each step went.
import { states } from "../../../src/backends/job.ts";
import { ask, newJob, openDriver, rules } from "../../support/driver.ts";

async function start() {
  const { backend, health } = await openDriver(`embedded:${process.argv[2]}`, { timeoutMs: 50_000 });
  return { backend, health, queue: backend.queue("q", rules(), () => {}) };
}

/** The distinct answers to settling so many jobs. */
async function settleMany(queue, count, settlement) {
  const answers = new Set();
  for (let done = 0; done < count; done += 10) {
    const [jobs] = (await queue.reserve([ask({ max: 10 })])).jobs;
    const problems = await queue.settle(jobs.map(({ id, receipt }) => ({ id, receipt, ...settlement })));
    for (const problem of problems) answers.add(problem?.code ?? "stored");
  }
  return [...answers];
}

const before = await start();
for (let batch = 0; batch < 3; batch++) await before.queue.put([Array(1000).fill(newJob("", { keepMs: 600_000 }))]);
const result = { body: Buffer.alloc(200_000), contentType: "" };
const results = await settleMany(before.queue, 200, { action: "delete", result });
const burials = await settleMany(before.queue, 2500, { action: "bury", reason: "x".repeat(1000) });
await before.backend.close();

const { backend, health, queue } = await start();
for (const what of [...states.map((state) => ({ action: "purge", state })), { action: "forget" }]) {
  let cursor: string | undefined;
  do cursor = (await queue.sweep({ ...what, cursor })).next;
  while (cursor);
}
const counts = await queue.counts();
const left = states.reduce((sum, state) => sum + counts[state], 0);
const [[{ id }]] = await queue.put([[newJob("again")]]);
console.log(JSON.stringify({ results, burials, left, up: health.up, putAgain: id !== undefined }));
await backend.close();
