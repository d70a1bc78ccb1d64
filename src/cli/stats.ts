import type { Command } from "commander";
import type { Backend, Counts } from "../http/types.ts";
import { Failure } from "./failure.ts";
import { failIfIncomplete, readListing } from "./listing.ts";
import { print, table } from "./print.ts";
import { notesOf } from "./queue-notes.ts";
import { type RemoteOptions, remote, remoteCommand } from "./remote.ts";

export function statsCommand(): Command {
  return remoteCommand("stats", "count the jobs of every queue, or of one", [
    "jobgate stats",
    "jobgate stats emails --json",
    "jobgate stats --backends",
  ])
    .argument("[queue]")
    .option("--backends", "show the backends instead")
    .action(stats);
}

async function stats(queue: string | undefined, flags: RemoteOptions & { backends?: true }): Promise<void> {
  const { client, json } = remote(flags);
  if (flags.backends) {
    if (queue !== undefined) throw new Failure("--backends takes no queue.");
    const backends = await client.backends();
    return print(json, { backends }, () => backendTable(backends));
  }
  if (queue !== undefined) {
    const counts = await client.counts(queue);
    return print(json, counts, () => queueTable([counts]));
  }
  const { items: queues, unavailable } = await readListing(client.queuePages(), (page) => page.queues);
  print(json, { queues, unavailable }, () => queueTable(queues) || "No queues.");
  failIfIncomplete("queues", unavailable);
}

const queueTable = (queues: Counts[]) =>
  table(queues, {
    queue: (counts) => counts.name,
    backend: (counts) => counts.backend,
    ready: (counts) => counts.ready,
    delayed: (counts) => counts.delayed,
    reserved: (counts) => counts.reserved,
    buried: (counts) => counts.buried,
    pending: (counts) => (queues.some(({ pending }) => pending) ? counts.pending : undefined),
    waiting: (counts) => counts.waiting,
    dropped: (counts) => counts.dropped || undefined,
    "oldest (s)": ({ ready, oldestReadyAge }) =>
      ready && oldestReadyAge !== undefined ? Math.round(oldestReadyAge) : undefined,
    note: (counts) => notesOf(counts).join("; ") || undefined,
  });

const backendTable = (backends: Backend[]) =>
  table(backends, {
    backend: (backend) => backend.name,
    kind: (backend) => backend.kind,
    state: (backend) => (backend.up ? "up" : "down"),
    durable: (backend) => (backend.durable ? "yes" : "no"),
    warning: (backend) => backend.warning,
  });
