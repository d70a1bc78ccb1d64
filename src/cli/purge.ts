import type { Command } from "commander";
import type { Deleted, PurgeQuery } from "../http/types.ts";
import { Failure } from "./failure.ts";
import { dryRunOption, refuseFlags, stateOption, states, withFilters } from "./flags.ts";
import { jobCount, print, printMatched } from "./print.ts";
import { type RemoteOptions, remote, remoteCommand } from "./remote.ts";

type PurgeFlags = RemoteOptions & Partial<PurgeQuery> & { all?: true };

export function purgeCommand(): Command {
  const command = remoteCommand("purge", "delete jobs for good", [
    "jobgate purge emails --state buried --meta tenant=acme --dry-run",
    "jobgate purge emails --all",
  ])
    .argument("<queue>")
    .addOption(stateOption("delete the jobs in this state", states))
    .option("--all", "delete every job of the queue")
    .addOption(dryRunOption());
  return withFilters(command).action(purge);
}

async function purge(queue: string, { all, state, dryRun, ...flags }: PurgeFlags): Promise<void> {
  const { client, json, options } = remote(flags);
  const show = (answer: Deleted) => {
    const left = answer.remaining ? ` ${answer.remaining} stayed: they were put meanwhile, or are out of reach.` : "";
    print(json, answer, () => `Deleted ${jobCount(answer.deleted)}.${left}`);
  };
  if (all) {
    refuseFlags("--all deletes every job", { state, ...options });
    if (!dryRun) return show(await client.deleteQueue(queue));
    const { ready, delayed, reserved, buried, pending } = await client.counts(queue);
    return printMatched(json, { matched: ready + delayed + reserved + buried + pending }, "delete");
  }
  if (!state) throw new Failure("Say which jobs to delete, with --state or --all.");
  if (dryRun) return printMatched(json, await client.purge(queue, { ...options, state, dryRun }), "delete");
  show(await client.purge(queue, { ...options, state }));
}
