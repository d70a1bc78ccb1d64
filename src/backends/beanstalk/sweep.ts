import type { Sweep, Swept } from "../backend.ts";
import { expected, linesOf } from "./client.ts";
import type { Tube } from "./holds.ts";
import { countsOf, leased } from "./look.ts";
import type { Server } from "./server.ts";

const SLICE_JOBS = 500;

/** The cursor is how many jobs are left of those that were there at the start, so that new ones can't keep it going. */
export async function sweep(server: Server, tube: Tube, what: Sweep): Promise<Swept> {
  if (what.action === "forget") {
    await server.pauses.set(tube.name, 0);
    return { count: 0 };
  }
  const present = Number(what.cursor ?? countsOf(await server.control.tubeStats(tube.name))[what.state]);
  const left = Math.min(present, what.action === "kick" ? what.max : Infinity);
  if (!(left > 0)) return { count: 0 };

  const max = Math.min(left, SLICE_JOBS);
  const { count, more } =
    what.state === "reserved"
      ? await deleteLeased(server, tube, max)
      : await workThrough(server, tube, `peek-${what.state}`, what.action === "kick" ? "kick-job" : "delete", max);
  return more && count < left ? { count, next: String(left - count) } : { count };
}

interface Slice {
  count: number;
  more: boolean;
}

/** One job at a time, since there is no purge, and `kick` moves delayed jobs whenever none is buried. */
async function workThrough({ control }: Server, tube: Tube, peek: string, verb: string, max: number): Promise<Slice> {
  let count = 0;
  let [next] = await control.using(tube.name, [linesOf([peek])], 1);
  for (let tried = 0; tried < max && expected(next!, "FOUND", "NOT_FOUND").word === "FOUND"; tried++) {
    const [outcome, following] = await control.using(tube.name, [linesOf([`${verb} ${next!.value}`, peek])], 2);
    if (expected(outcome!, "KICKED", "DELETED", "NOT_FOUND").word !== "NOT_FOUND") count++;
    next = following;
  }
  // A server that can't write its binlog refuses the same kick for ever.
  return { count, more: next!.word === "FOUND" && count > 0 };
}

async function deleteLeased(server: Server, tube: Tube, max: number): Promise<Slice> {
  const deleted = await Promise.all(leased(server, tube, max).map((hold) => server.holds.delete(hold)));
  return { count: deleted.filter(Boolean).length, more: deleted.length === max };
}
