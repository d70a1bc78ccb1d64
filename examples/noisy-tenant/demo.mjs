import { randomUUID } from "node:crypto";

const gateway = (process.env.JOBGATE_URL ?? "http://127.0.0.1:8300").replace(/\/$/, "");
const token = process.env.JOBGATE_TOKEN;

/** How many jobs each tenant puts, in this order. */
const backlog = { noisy: 1000, alice: 2, bob: 2 };

async function post(path, body) {
  const response = await fetch(gateway + path, {
    method: "POST",
    headers: token ? { authorization: `Bearer ${token}` } : {},
    body: JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(`POST ${path}: ${answer.detail}`);
  return answer;
}

/** Puts the backlog, works it off, and gives the tenant of each job in the order of delivery. */
async function run({ withKeys }) {
  const queue = `noisy-tenant-${randomUUID()}`;
  for (const [tenant, length] of Object.entries(backlog)) {
    // The key is the only difference between the two runs.
    const job = withKeys ? { body: tenant, key: tenant } : { body: tenant };
    await post(`/v1/queues/${queue}/batches`, { jobs: Array.from({ length }, () => job) });
  }

  const delivered = [];
  let acks = [];
  do {
    // Each request acknowledges the jobs of the one before.
    const { jobs } = await post(`/v1/queues/${queue}/reservations?max=100`, { acks });
    delivered.push(...jobs.map((job) => job.body));
    acks = jobs.map(({ id, receipt }) => ({ queue, id, receipt }));
  } while (acks.length > 0);
  return delivered;
}

for (const withKeys of [false, true]) {
  const delivered = await run({ withKeys });
  console.log(withKeys ? "With keys" : "Without keys");
  console.log(`  first deliveries: ${delivered.slice(0, 8).join(" ")}`);
  for (const tenant of Object.keys(backlog)) {
    console.log(`  ${tenant} is done after ${delivered.lastIndexOf(tenant) + 1} deliveries`);
  }
}
