import { Bury, bytesOf, Client, JobgateError } from "jobgate/client";

/** A job's whole life, with every export of the client, on any platform. */
export async function cycle(url?: string) {
  const client = new Client({ url });
  const worker = client.work(
    "sums",
    async (job, { progress }) => {
      if (!job.body) throw new Bury("empty");
      await progress(0.5);
      return { sum: bytesOf(job).reduce((sum, byte) => sum + byte) };
    },
    { onError() {} },
  );
  const [good, bad] = await Promise.all([
    client.put("sums", Uint8Array.of(1, 255), { keep: 60 }),
    client.put("sums", "", { keep: 60 }),
  ]);
  let outcome: string | undefined;
  for await (const { event, data } of client.events("sums", good.id)) if (event === "end") outcome = data.outcome;
  const result = (await client.result("sums", good.id)).text();
  const refusal = await client.result("sums", bad.id).catch((error) => error instanceof JobgateError && error.code);
  await worker.stop();
  return { outcome, result, refusal };
}
