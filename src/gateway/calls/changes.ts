import type { Change } from "../../backends/store.ts";
import type { Result } from "../../errors/problem.ts";

type Signal = Extract<Change, { action: "signal" }>;
type Send = (changes: Change[]) => Promise<Result<undefined>[]>;

/** Makes the changes of one turn on one queue. A job that waits for hundreds is written once for all their signals. */
export async function sendChanges(changes: Change[], send: Send): Promise<Result<undefined>[]> {
  const joined: Change[] = [];
  const latestOf = new Map<string, number>();
  const positions = changes.map((change) => {
    const latest = joined[latestOf.get(change.id) ?? -1];
    if (!isOnlySignals(change)) latestOf.set(change.id, joined.push(change) - 1);
    else if (latest && isOnlySignals(latest)) latest.signals.push(...change.signals);
    else latestOf.set(change.id, joined.push({ ...change, signals: [...change.signals] }) - 1);
    return latestOf.get(change.id)!;
  });
  const results = await send(joined);
  return positions.map((position) => results[position]);
}

function isOnlySignals(change: Change): change is Signal {
  if (change.action !== "signal") return false;
  return [change.expect, change.buryReason, change.notify, change.extras].every((field) => field === undefined);
}
