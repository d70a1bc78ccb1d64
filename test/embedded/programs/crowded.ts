// Works on a disk whose every free byte another file takes, and prints how each step went.
import { appendFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ask, newJob, openDriver, rules } from "../../support/driver.ts";
import { until } from "../../support/servers.ts";

const dir = process.argv[2];
const other = join(dir, "other");
const { backend, health } = await openDriver(`embedded:${dir}`, { timeoutMs: 50_000 });
const queue = backend.queue("q", rules(), () => {});
const codeOf = (call) => call.then(() => "stored").catch((problem) => problem.code);

function takeTheDisk() {
  try {
    for (let pages = 0; pages < 5000; pages++) appendFileSync(other, Buffer.alloc(4096));
  } catch (error) {
    if (error.code !== "ENOSPC") throw error;
  }
}

const batch = Array(1000).fill(newJob(Buffer.alloc(400)));
for (const name of ["q", "q", "stuck", "stuck", "stuck", "stuck"])
  await backend.queue(name, rules(), () => {}).put([batch]);
takeTheDisk();
const refused = await codeOf(queue.put([batch]));

let drained = 0;
for (let round = 0; round < 20; round++) {
  const [jobs] = (await queue.reserve([ask({ max: 100 })])).jobs;
  await queue.settle(jobs.map(({ id, receipt }) => ({ id, receipt, action: "delete" })));
  drained += jobs.length;
}

// With the spare used up, one call that rewrites more than was drained has no room at all.
takeTheDisk();
const stuck = backend.queue("stuck", rules(), () => {});
await codeOf(stuck.reserve(Array(4).fill(ask({ max: 1000 }))));
const upWhenStuck = health.up;

rmSync(other);
await until(() => health.up, "the store to come up by itself");
const putAgain = (await codeOf(queue.put([[newJob("again")]]))) === "stored";
console.log(JSON.stringify({ refused, drained, upWhenStuck, putAgain }));
await backend.close();
