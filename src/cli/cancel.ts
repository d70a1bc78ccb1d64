import type { Command } from "commander";
import { Failure } from "./failure.ts";
import { refuseFlags } from "./flags.ts";
import { print } from "./print.ts";
import { type RemoteOptions, remote, remoteCommand } from "./remote.ts";

type CancelFlags = RemoteOptions & { force?: true; unique?: string; key?: string };

export function cancelCommand(): Command {
  return remoteCommand("cancel", "remove one job", [
    "jobgate cancel emails ID",
    "jobgate cancel reminders --unique order-7",
  ])
    .argument("<queue>")
    .argument("[id]")
    .option("--force", "with an id: even if a worker holds the job")
    .option("--unique <value>", "the job that has this value")
    .option("--key <key>", "with --unique: the job's key, if it has one")
    .action(cancel);
}

async function cancel(queue: string, id: string | undefined, flags: CancelFlags): Promise<void> {
  const { force, unique, key } = flags;
  const { client, json } = remote(flags);
  if (id !== undefined) {
    refuseFlags("An id names the job", { unique, key });
    await client.cancel(queue, id, { force });
  } else if (unique !== undefined) {
    refuseFlags("A job in work has no unique value", { force });
    await client.cancelUnique(queue, unique, { key });
  } else {
    throw new Failure("Name the job by its id or with --unique. To remove many jobs, use jobgate purge.");
  }
  print(json, {}, () => "Cancelled.");
}
