import { Problem, type Result } from "../../errors/problem.ts";
import type { Settle } from "../backend.ts";
import { refusal } from "../refusals.ts";
import { WireError } from "../wire/connection.ts";
import { proofOf } from "../wire/receipts.ts";
import { expected } from "./client.ts";
import { find, findToChange } from "./find.ts";
import { allowanceOf, type Hold, isLastAttempt, proofFor, type Tube } from "./holds.ts";
import type { Server } from "./server.ts";

export async function settle(server: Server, tube: Tube, items: Settle[]): Promise<Result<undefined>[]> {
  const results: Result<undefined>[] = [];
  while (results.length < items.length) {
    const run = distinctFrom(items, results.length);
    results.push(...(await Promise.all(run.map((item) => settleOne(server, tube, item)))));
  }
  // The gateway repeats only a call that failed as a whole.
  if (results[0] && results.every((result) => result?.code === "backend_unavailable")) throw results[0];
  return results;
}

/** The items up to the first that repeats a job, since that one must see what the earlier one did. */
function distinctFrom(items: Settle[], start: number): Settle[] {
  const ids = new Set<string>();
  let end = start;
  while (end < items.length && !ids.has(items[end]!.id)) ids.add(items[end++]!.id);
  return items.slice(start, end);
}

async function settleOne(server: Server, tube: Tube, item: Settle): Promise<Result<undefined>> {
  const { holds, health } = server;
  try {
    const hold = holds.table.get(item.id);
    if (hold?.receipt === item.receipt && hold.stats.tube === tube.name) {
      if (holds.isLive(hold) && (await apply(server, hold, tube, item))) return undefined;
      // Until its end has reached the server, the job would look as if somebody else held it.
      await hold.ending;
    }
    await settleLate(server, tube, item);
    return undefined;
  } catch (error) {
    if (error instanceof WireError) return error.toProblem(health);
    if (error instanceof Problem) return error;
    throw error;
  }
}

function apply({ holds, health, history, binlog }: Server, hold: Hold, tube: Tube, item: Settle): Promise<boolean> {
  const checkRoom = () => {
    if (binlog.isFull) throw health.full("it has no room to record a burial or a delay");
  };
  switch (item.action) {
    case "delete":
      return holds.delete(hold);
    case "release": {
      const delayMs = item.delayMs ?? backoffMs(hold, tube);
      if (delayMs > 0 || isLastAttempt(hold, tube)) checkRoom();
      history.noteEndedByWorker(hold.id, hold.stats);
      return holds.release(hold, tube, item.priority, delayMs);
    }
    case "bury":
      checkRoom();
      history.noteEndedByWorker(hold.id, hold.stats);
      return holds.bury(hold, tube, item.priority);
    case "touch":
      holds.lease(hold, tube, item.ttrMs ?? hold.lease?.lengthMs ?? hold.stats.ttrMs);
      return holds.renew(hold);
    case "unreserve":
      return holds.unreserve(hold);
    case "snooze":
      throw new Error("beanstalkd has no snooze, which the gateway should have refused.");
  }
}

function backoffMs({ attempts, stats }: Hold, { rules }: Tube): number {
  return rules.backoffMs(Math.max(attempts - rules.maxAttempts * stats.kicks, 1));
}

/** The reservation is not one that this gateway holds. A delete is still good if the job hasn't been reserved since. */
async function settleLate(server: Server, tube: Tube, { id, receipt, action }: Settle): Promise<void> {
  const { control, holds, history } = server;
  const stats = await findToChange(server, tube, id);
  if (proofOf(receipt) !== proofFor(control.run, id, stats) || stats.reserves === 0) throw refusal("stale_receipt");
  if (stats.state === "reserved") throw refusal(holds.table.get(id) ? "stale_receipt" : "held_elsewhere");

  if (action === "unreserve" && history.wasCutOff(id, stats) && !history.wasEndedByWorker(id, stats)) {
    // The connection ended before the gateway knew that the job had reached nobody.
    history.noteUndelivered(id, stats, history.attemptsOf(id, stats));
    history.noteEndedByWorker(id, stats);
    return;
  }

  const outOfAttempts = history.attemptsOf(id, stats) >= allowanceOf(tube.rules, stats);
  const mayHaveRunOut = stats.state === "ready" || (stats.state === "buried" && outOfAttempts);
  if (action !== "delete" || !mayHaveRunOut || history.wasEndedByWorker(id, stats)) throw refusal("stale_receipt");

  if (expected(await control.ask(`delete ${id}`), "DELETED", "NOT_FOUND").word === "DELETED") return;
  // In the meantime it was either removed or reserved.
  await find(control, tube, id);
  throw refusal("stale_receipt");
}
