import type { Paged, PeekQuery } from "../backend.ts";
import type { Job } from "../job.ts";
import { type Client, expected } from "./client.ts";
import { read } from "./find.ts";
import type { Hold, Tube } from "./holds.ts";
import { isUnchangedSince, momentOf } from "./mark.ts";
import type { Server } from "./server.ts";

/** On a busy queue the next job may have moved on before its stats are read. */
const MAX_TRIES = 5;

/** The next job of a state. The server can't name its reserved jobs, so of those only this gateway's are found. */
export async function peek(server: Server, tube: Tube, { state, before }: PeekQuery): Promise<Paged<Job>> {
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const id = state === "reserved" ? leased(server, tube, 1)[0]?.id : await nextId(server.control, tube, state);
    if (id === undefined || (before && !isUnchangedSince(server, momentOf(server, before), id))) break;
    const job = await read(server, tube, id);
    if (job?.state === state) return { items: [job] };
  }
  return { items: [] };
}

async function nextId(control: Client, tube: Tube, state: PeekQuery["state"]): Promise<string | undefined> {
  if (state !== "ready" && state !== "delayed" && state !== "buried") return undefined;
  const [reply] = await control.using(tube.name, [`peek-${state}\r\n`], 1);
  return expected(reply!, "FOUND", "NOT_FOUND").word === "FOUND" ? reply!.value : undefined;
}

/** The jobs of a tube that workers have from this gateway, oldest first. */
export function leased({ holds }: Server, tube: Tube, max: number, fits = (_: Hold) => true): Hold[] {
  const found: Hold[] = [];
  for (const hold of holds.table.all()) {
    if (hold.stats.tube === tube.name && hold.lease && fits(hold) && holds.isLive(hold)) found.push(hold);
    if (found.length === max) break;
  }
  return found;
}
