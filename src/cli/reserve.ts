import type { Command } from "commander";
import type { ReserveQuery } from "../http/types.ts";
import { exitCodes } from "./failure.ts";
import { number, orderOption, workerOption } from "./flags.ts";
import { jobTable } from "./job-table.ts";
import { type RemoteOptions, remote, remoteCommand } from "./remote.ts";

export function reserveCommand(): Command {
  return remoteCommand("reserve", "take jobs, to be settled with ack, release or bury", [
    "jobgate reserve emails --wait 20",
    "jobgate reserve urgent emails --max 10 --json",
  ])
    .argument("<queue...>")
    .option("--wait <seconds>", "wait this long for a job, at most 300", number)
    .option("--max <jobs>", "take at most this many (default: 1)", number)
    .option("--ttr <seconds>", "how long the reservation lasts (default: the job's own)", number)
    .option("--round", "take at most one job of each key")
    .addOption(orderOption())
    .addOption(workerOption())
    .action(async (queues: string[], flags: RemoteOptions & ReserveQuery) => {
      const { client, json, options } = remote(flags);
      const jobs = await client.reserve(queues, options);
      if (json) console.log(JSON.stringify({ jobs }));
      else if (jobs.length > 0) console.log(jobTable(jobs));
      else console.error("No job is ready.");
      if (jobs.length === 0) process.exitCode = exitCodes.noJob;
    });
}
