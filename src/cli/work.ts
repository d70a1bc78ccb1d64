import type { Command } from "commander";
import type { Handler, WorkOptions } from "../client/worker/handler.ts";
import type { ReservedJob } from "../http/types.ts";
import { Failure } from "./failure.ts";
import { warn } from "./print.ts";
import { Exit, Program } from "./program.ts";
import { connectPatiently, count, number, type RemoteOptions, remoteCommand } from "./remote.ts";
import { orderOption } from "./reserve.ts";

const PATIENCE_SECONDS = 10;

export function workCommand(): Command {
  return remoteCommand("work", "run a program once for each job, with the body on its standard input", [
    "jobgate work emails -- ./send-email",
    "jobgate work urgent thumbnails --concurrency 4 -- convert - -resize 64x64 png:-",
    `jobgate work urls -- sh -c 'echo "$JOB_ID: $(cat)"'`,
  ])
    .usage("[options] <queue...> -- <command...>")
    .argument("<queue...>")
    .option("--concurrency <jobs>", "how many to run at once (default: 1)", count)
    .option("--ttr <seconds>", "how soon a dead worker's job returns; a job may run longer (default: 30)", number)
    .option("--round", "take at most one job of each key at a time")
    .addOption(orderOption())
    .addHelpText(
      "after",
      `
Exit status 0 acknowledges the job, with standard output as its result. Any other
releases it, with the end of standard error as the reason. The job's fields are in
JOB_ID, JOB_QUEUE, JOB_ATTEMPTS, JOB_KEY and others. SIGTERM or Ctrl-C lets running
jobs finish; a second one ends them.`,
    )
    .action(work);
}

async function work(words: string[], flags: RemoteOptions & WorkOptions): Promise<void> {
  // The parser drops the "--" that tells the queues from the command.
  const dashes = process.argv.indexOf("--");
  const [file, ...args] = dashes < 0 ? [] : process.argv.slice(dashes + 1);
  const queues = words.slice(0, -args.length - 1);
  if (!file || queues.length === 0)
    throw new Failure("Name a queue, then --, then the command: jobgate work emails -- ./send");

  const { url, retryFor, json, ...options } = flags;
  const program = new Program(file, args, json ? process.stderr : process.stdout);
  const client = await connectPatiently(flags, PATIENCE_SECONDS);
  const record = ({ queue, id, attempts }: ReservedJob, error?: Error) =>
    console.log(JSON.stringify({ queue, id, attempts, error: error?.message }));
  let failure: Failure | undefined;

  const handler: Handler = async (job, { signal }) => {
    try {
      const result = await program.run(job, signal);
      if (json) record(job);
      return result;
    } catch (error) {
      if (error instanceof Failure) {
        failure = error;
        void worker.stop().catch(() => {});
      }
      throw error;
    }
  };

  function onError(error: Error, job?: ReservedJob): void {
    if (error instanceof Failure) return;
    if (!job) warn(`${error.message} Still trying.`);
    else if (json) record(job, error);
    else warn(`Job ${job.id} of ${job.queue}: ${error instanceof Exit ? error.how : error.message}`);
  }

  const worker = client.work(queues, handler, { ...options, onError });
  let draining = false;
  for (const name of ["SIGTERM", "SIGINT", "SIGHUP"]) {
    process.on(name, () => {
      if (draining) return program.endAll();
      draining = true;
      void worker.stop().catch(() => {});
      if (process.stderr.isTTY) warn("Letting running jobs finish. Press Ctrl-C again to end them.");
    });
  }
  await worker;
  if (failure) throw failure;
}
