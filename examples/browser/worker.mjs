import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "jobgate/client";

const client = new Client({ url: process.env.JOBGATE_URL, token: process.env.WORKER_TOKEN });
const STEPS = 10;

// A visitor may cancel a job while it runs, which aborts the signal.
async function shout(job, { progress, signal }) {
  for (let step = 1; step < STEPS; step++) {
    await sleep(150, undefined, { signal });
    await progress(step / STEPS);
  }
  return job.body.toUpperCase();
}

const worker = client.work("shouts", shout, { concurrency: 4, onError: (error) => console.error(error.message) });
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, worker.stop);
await worker;
