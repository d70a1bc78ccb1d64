import { setTimeout as sleep } from "node:timers/promises";

const { JOBGATE_URL: gateway = "http://localhost:8300", WORKER_TOKEN } = process.env;
const STEPS = 10;

async function post(path, body) {
  const response = await fetch(`${gateway}/v1/queues/shouts/${path}`, {
    method: "POST",
    headers: { authorization: `Bearer ${WORKER_TOKEN}` },
    body,
  });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

async function shout({ id, receipt, body }) {
  for (let step = 1; step < STEPS; step++) {
    await sleep(150);
    await post(`jobs/${id}/touch?receipt=${receipt}&progress=${step / STEPS}`);
  }
  await post(`jobs/${id}/complete?receipt=${receipt}`, body.toUpperCase());
}

for (;;) {
  const { jobs } = await (await post("reservations?wait=20&ttr=10")).json();
  // A visitor may cancel a job while it runs, which the next touch reports.
  for (const job of jobs) await shout(job).catch((error) => console.error(`Job ${job.id}: ${error.message}`));
}
