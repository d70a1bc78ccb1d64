// Puts each argument as a job, and prints its result.
import { Client, JobgateError } from "jobgate/client";

const client = new Client({ url: process.env.JOBGATE_URL, token: process.env.JOBGATE_TOKEN });

async function square(number: string): Promise<string> {
  const { id } = await client.put("squares", number, { keep: 60 });
  try {
    return `${number}: ${(await client.result("squares", id)).text()}`;
  } catch (error) {
    if (error instanceof JobgateError && error.code === "job_buried") return `${number}: ${error.reason}`;
    throw error;
  }
}

// These puts share one request.
for (const line of await Promise.all(process.argv.slice(2).map(square))) console.log(line);
