import type { Command } from "commander";
import { number } from "./flags.ts";
import { print } from "./print.ts";
import { type RemoteOptions, remote, remoteCommand } from "./remote.ts";

export function pauseCommand(): Command {
  return remoteCommand("pause", "hand out no jobs of a queue, while still taking puts", [
    "jobgate pause emails --for 600",
  ])
    .argument("<queue>")
    .option("--for <seconds>", "resume after this long (default: when told to)", number)
    .action(async (queue: string, flags: RemoteOptions & { for?: number }) => {
      const { client, json, options } = remote(flags);
      await client.pause(queue, options);
      print(json, { paused: true }, () => `Paused ${queue}.`);
    });
}

export function resumeCommand(): Command {
  return remoteCommand("resume", "end a pause", ["jobgate resume emails"])
    .argument("<queue>")
    .action(async (queue: string, flags: RemoteOptions) => {
      const { client, json } = remote(flags);
      await client.resume(queue);
      print(json, { paused: false }, () => `Resumed ${queue}.`);
    });
}
