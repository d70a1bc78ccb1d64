import type { Command } from "commander";
import type { BaseClient } from "../client/client.ts";
import type { Migrated } from "../client/shapes.ts";
import type { Counts } from "../http/types.ts";
import { exitCodes, Failure, failureOf } from "./failure.ts";
import { failIfIncomplete, readListing } from "./listing.ts";
import { jobCount, print, warn } from "./print.ts";
import { ProgressBar } from "./progress-bar.ts";
import { connectPatiently, type RemoteOptions, remoteCommand } from "./remote.ts";

type QueueResult = Migrated & { name: string };

const PATIENCE_SECONDS = 30;
/** Few enough that the bar moves, and an interruption is heard, within about a second. */
const JOBS_PER_CALL = 5000;

export function migrateCommand(): Command {
  return remoteCommand("migrate", "bring stranded jobs over to the backend that their queue is now routed to", [
    "jobgate migrate --dry-run",
    "jobgate migrate emails thumbnails",
  ])
    .argument("[queue...]", "default: every queue that has stranded jobs")
    .option("--dry-run", "change nothing, and say how many jobs would move")
    .action(migrate);
}

async function migrate(named: string[], flags: RemoteOptions & { dryRun?: true }): Promise<void> {
  const { json, dryRun } = flags;
  const client = await connectPatiently(flags, PATIENCE_SECONDS);
  const { items: queues, unavailable } =
    named.length > 0
      ? { items: await Promise.all(named.map((name) => client.counts(name))), unavailable: undefined }
      : await readListing(client.queuePages(), (page) => page.queues.filter(strandedOf));
  for (const { name } of queues) await warnOfOrder(client, name);

  const results = queues.map((counts) => ({ name: counts.name, moved: 0, remaining: strandedOf(counts) }));
  const report = () =>
    print(
      json,
      { queues: results },
      () => results.map((result) => summary(result, dryRun)).join("\n") || "No queue has stranded jobs.",
    );
  if (dryRun) {
    for (const result of results) Object.assign(result, await client.migrate(result.name, { dryRun }));
    report();
  } else {
    await moveAll(client, results).finally(report);
  }
  failIfIncomplete("queues", unavailable);
}

/** Counts in `results` as it goes, so that they are true after a failure too. */
async function moveAll(client: BaseClient, results: QueueResult[]): Promise<void> {
  const total = results.reduce((sum, { remaining }) => sum + remaining, 0);
  const bar = new ProgressBar(() => total);
  let movedInAll = 0;
  let isInterrupted = false;
  // A second signal kills the command, which is as safe: only its counts are lost.
  const interrupt = () => (isInterrupted = true);
  process.once("SIGINT", interrupt).once("SIGTERM", interrupt);
  try {
    for (const result of results) {
      for (let isDone = false; !isDone; ) {
        if (isInterrupted) throw new Failure("Interrupted.", exitCodes.interrupted);
        const { moved, remaining } = await client.migrate(result.name, { max: JOBS_PER_CALL });
        result.moved += moved;
        result.remaining = remaining;
        movedInAll += moved;
        isDone = moved === 0;
        bar.show(Math.min(movedInAll, total), `${jobCount(movedInAll)}, now ${result.name}`);
      }
    }
  } catch (error) {
    const { message, exitCode } = failureOf(error);
    throw new Failure(`${message} Run the command again to go on.`, exitCode);
  } finally {
    bar.clear();
  }
}

const strandedOf = (counts: Counts & { stranded?: number }) => counts.stranded ?? 0;

async function warnOfOrder(client: BaseClient, queue: string): Promise<void> {
  if (!(await client.policy(queue)).effective.keyConcurrency) return;
  warn(`${queue} has keyConcurrency, and a key's newer jobs may run before those that are moved.`);
}

function summary({ name, moved, remaining }: QueueResult, dryRun: boolean | undefined): string {
  const left = remaining > 0 ? `; ${remaining} left for a later run` : "";
  return `${name}: ${dryRun ? "would move" : "moved"} ${jobCount(moved)}${left}.`;
}
