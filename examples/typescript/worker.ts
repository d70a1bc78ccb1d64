// Squares the number in each job, until it is stopped.
import { Bury, Client, type ReservedJob } from "jobgate/client";

const client = new Client({ url: process.env.JOBGATE_URL, token: process.env.JOBGATE_TOKEN });

function square({ body, encoding }: ReservedJob): string {
  if (encoding !== "utf8" || !/^\d+$/.test(body)) throw new Bury("not a whole number");
  return String(BigInt(body) ** 2n);
}

const worker = client.work("squares", square, {
  concurrency: 8,
  timeout: 60,
  onError: (error) => console.error(error.message),
});
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, worker.stop);
await worker;
