import { type Command, Option } from "commander";
import type { PurgeQuery } from "../http/types.ts";
import { Failure } from "./failure.ts";
import { states } from "./peek.ts";
import { jobCount, print } from "./print.ts";
import { type RemoteOptions, remote, remoteCommand } from "./remote.ts";

export function purgeCommand(): Command {
  return remoteCommand("purge", "delete jobs for good", [
    "jobgate purge emails --state buried",
    "jobgate purge emails --all",
  ])
    .argument("<queue>")
    .addOption(new Option("--state <state>", "delete the jobs in this state").choices(states))
    .option("--key <key>", "only those of this key")
    .addOption(new Option("--all", "delete everything of the queue").conflicts(["state", "key"]))
    .action(async (queue: string, flags: RemoteOptions & Partial<PurgeQuery> & { all?: true }) => {
      const { state, key, all } = flags;
      if (!state && !all) throw new Failure("Say which jobs to delete, with --state or --all.");
      const { client, json } = remote(flags);
      const answer = await (state ? client.purge(queue, { state, key }) : client.deleteQueue(queue));
      const left = answer.remaining ? ` ${jobCount(answer.remaining)} could not be reached.` : "";
      print(json, answer, () => `Deleted ${jobCount(answer.deleted)}.${left}`);
    });
}
