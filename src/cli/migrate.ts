import type { Command } from "commander";
import type { BaseClient } from "../client/client.ts";
import type { Migrated } from "../http/types.ts";
import { exitCodes, Failure, failureOf } from "./failure.ts";
import { failIfIncomplete, type Listing, readListing } from "./listing.ts";
import { jobCount, print, warn } from "./print.ts";
import { ProgressBar } from "./progress-bar.ts";
import { BULK_TIMEOUT, connectPatiently, type RemoteOptions, remoteCommand } from "./remote.ts";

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
  const client = await connectPatiently(flags, PATIENCE_SECONDS, BULK_TIMEOUT);
  const { items: names, unavailable } =
    named.length > 0 ? { items: named, unavailable: undefined } : await findStranded(client);
  const results: QueueResult[] = [];
  for (const name of new Set(names)) {
    results.push({ name, moved: 0, remaining: (await client.counts(name)).stranded ?? 0 });
    await warnOfOrder(client, name);
  }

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

/** `stranded` is 0, not missing, where only a policy or schedules are left to move. */
function findStranded(client: BaseClient): Promise<Listing<string>> {
  return readListing(client.queuePages(), ({ queues }) =>
    queues.filter(({ stranded, routed }) => stranded !== undefined || routed === false).map(({ name }) => name),
  );
}

async function warnOfOrder(client: BaseClient, queue: string): Promise<void> {
  if (!(await client.policy(queue)).effective.keyConcurrency) return;
  warn(`${queue} has keyConcurrency, and a key's newer jobs may run before those that are moved.`);
}

function summary({ name, moved, remaining }: QueueResult, dryRun: boolean | undefined): string {
  const left = remaining > 0 ? `; ${remaining} left for a later run` : "";
  return `${name}: ${dryRun ? "would move" : "moved"} ${jobCount(moved)}${left}.`;
}
