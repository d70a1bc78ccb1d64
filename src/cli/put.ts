import { type Command, InvalidArgumentError, Option } from "commander";
import type { PutOptions } from "../client/puts.ts";
import { Failure } from "./failure.ts";
import { openInput, readWhole } from "./input.ts";
import { print } from "./print.ts";
import { count, number, type RemoteOptions, remote, remoteCommand } from "./remote.ts";

export type PutFlags = RemoteOptions &
  Omit<PutOptions, "signal"> & { file?: string; lines?: boolean; fromLine?: number; batchSize?: number };

export function putCommand(): Command {
  return remoteCommand("put", "put a job, or one for each line of a text", [
    "jobgate put emails 'hello'",
    "jobgate put thumbnails --key user-42 --content-type image/png < photo.png",
    "jobgate put urls --lines --file urls.txt",
  ])
    .argument("<queue>")
    .argument("[body]", "default: standard input")
    .option("--file <path>", "read this instead of standard input")
    .option("--lines", "make each line a job, ignoring a BOM, line endings and blank lines")
    .option("--from-line <number>", "with --lines: skip the lines before this one", count)
    .option("--batch-size <jobs>", "with --lines: the most jobs in one request (default: 1000)", count)
    .option("--priority <number>", "0 is the most urgent (default: 1000)", number)
    .option("--delay <seconds>", "not ready before this long", number)
    .option("--ttr <seconds>", "how long a reservation lasts", number)
    .option("--ttl <seconds>", "drop it if it still waits after this long", number)
    .option("--key <key>", "who the job is from or for; keys take turns")
    .option("--max-attempts <number>", "bury it instead of delivering it more often", number)
    .option("--keep <seconds>", "keep its result this long", number)
    .addOption(new Option("--unique <value>", "add nothing while a job with this value waits").conflicts("lines"))
    .option("--idempotency-key <key>", "a repeat within ten minutes adds nothing")
    .option("--content-type <type>", "the body's media type")
    .option("--meta <name=value>", "a note on the job; may be repeated", addMeta)
    .action(put);
}

async function put(queue: string, body: string | undefined, flags: PutFlags): Promise<void> {
  const { file, lines, fromLine, batchSize, ...rest } = flags;
  if (body !== undefined && (lines || file)) {
    throw new Failure("--lines and --file take no body. Name a file with --file, or send it to standard input.");
  }
  if (lines) return (await import("./put-lines.ts")).putLines(queue, flags);
  if (fromLine || batchSize) throw new Failure("--from-line and --batch-size need --lines.");
  const { client, json, options } = remote(rest);
  const stored = await client.put(queue, body ?? (await readWhole(openInput(file))), options);
  print(json, stored, () => stored.id);
  if (stored.duplicate && !json) console.error("That job was already there; nothing was added.");
}

function addMeta(pair: string, meta: Record<string, string> = {}): Record<string, string> {
  const at = pair.indexOf("=");
  if (at < 1) throw new InvalidArgumentError("Give a name and a value, such as type=welcome.");
  return { ...meta, [pair.slice(0, at)]: pair.slice(at + 1) };
}
