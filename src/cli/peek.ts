import { type Command, Option } from "commander";
import { bytesOf } from "../client/bodies.ts";
import type { Job, PeekQuery } from "../http/types.ts";
import { exitCodes, Failure } from "./failure.ts";
import { jobTable, print, printable } from "./print.ts";
import { number, type RemoteOptions, remote, remoteCommand } from "./remote.ts";

export const states = ["ready", "delayed", "reserved", "buried"];

export function peekCommand(): Command {
  return remoteCommand("peek", "look at jobs, changing nothing", [
    "jobgate peek emails --state buried",
    "jobgate peek thumbnails ID --raw > photo.png",
  ])
    .argument("<queue>")
    .argument("[id]", "show this job in full")
    .addOption(new Option("--state <state>", "which jobs (default: ready)").choices(states))
    .option("--key <key>", "only the jobs of this key")
    .option("--limit <jobs>", "at most this many (default: 10)", number)
    .option("--cursor <cursor>", "go on where an earlier peek ended")
    .addOption(new Option("--raw", "print only the body of that job, or of the first, byte for byte").conflicts("json"))
    .action(peek);
}

async function peek(
  queue: string,
  id: string | undefined,
  { raw, ...flags }: RemoteOptions & PeekQuery & { raw?: true },
) {
  const { client, json, options } = remote(flags);
  if (id !== undefined && Object.keys(options).length > 0) {
    throw new Failure("An id names one job, so leave out --state, --key, --limit and --cursor.");
  }
  const page = id === undefined ? await client.peek(queue, options) : { jobs: [await client.job(queue, id)] };
  const [first] = page.jobs;
  const none = `No ${options.state ?? "ready"} jobs.`;
  if (raw) {
    if (!first) throw new Failure(none, exitCodes.noJob);
    process.stdout.write(bytesOf(first));
  } else if (id !== undefined) {
    print(json, first!, () => fieldsOf(first!));
  } else {
    print(json, page, () => (first ? jobTable(page.jobs) : none));
    if (page.next && !json) console.error(`For more, add --cursor ${page.next}`);
  }
}

function fieldsOf(job: Job): string {
  return Object.entries(job)
    .map(([name, value]) => `${name.padEnd(15)}${printable(typeof value === "string" ? value : JSON.stringify(value))}`)
    .join("\n");
}
