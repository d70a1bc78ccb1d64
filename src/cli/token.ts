import type { Command } from "commander";
import type { TokenRequest } from "../http/types.ts";
import { addToList, number } from "./flags.ts";
import { print } from "./print.ts";
import { type RemoteOptions, remote, remoteCommand } from "./remote.ts";

export function tokenCommand(): Command {
  return remoteCommand("token", "mint a short-lived token, no wider than JOBGATE_TOKEN", [
    "jobgate token --allow put,read --queues thumbnails --key user-42",
    "jobgate token --allow read --queues '*' --all-keys --expires-in 3600",
  ])
    .requiredOption("--allow <rights>", "any of put, work, read, edit and admin, with commas between", addToList)
    .requiredOption("--queues <patterns>", "names, in which * is a wildcard, with commas between", addToList)
    .option("--key <key>", "confine it to the jobs of this key")
    .option("--all-keys", "let a token without a key do more than put")
    .option("--expires-in <seconds>", "at most a day (default: 900)", number)
    .action(async (flags: RemoteOptions & TokenRequest) => {
      const { client, json, options } = remote(flags);
      const minted = await client.mintToken(options);
      print(json, minted, () => minted.token);
    });
}
