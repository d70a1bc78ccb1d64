import { type Command, Option } from "commander";
import type { KickQuery } from "../http/types.ts";
import { Failure } from "./failure.ts";
import { jobCount, print } from "./print.ts";
import { number, type RemoteOptions, remote, remoteCommand } from "./remote.ts";

export function kickCommand(): Command {
  return remoteCommand("kick", "make buried or delayed jobs ready", [
    "jobgate kick emails",
    "jobgate kick emails --state delayed --max 100",
  ])
    .argument("<queue>")
    .argument("[id]", "only this job")
    .addOption(new Option("--state <state>", "which jobs (default: buried)").choices(["buried", "delayed"]))
    .option("--key <key>", "only the jobs of this key")
    .option("--max <jobs>", "at most this many (default: all)", number)
    .action(async (queue: string, id: string | undefined, flags: RemoteOptions & Omit<KickQuery, "dryRun">) => {
      const { client, json, options } = remote(flags);
      if (id !== undefined && Object.keys(options).length > 0) {
        throw new Failure("An id names one job, so leave out --state, --key and --max.");
      }
      const answer = await (id === undefined
        ? client.kick(queue, options)
        : client.kickJob(queue, id).then(() => ({ kicked: 1 })));
      print(json, answer, () => `Kicked ${jobCount(answer.kicked)}.`);
    });
}
