import { Problem } from "../../errors/problem.ts";
import type { Job, Reserved } from "../job.ts";
import { refusal } from "../refusals.ts";
import { WireError } from "../wire/connection.ts";
import { expected } from "./client.ts";
import { find, findToChange, read } from "./find.ts";
import type { Tube } from "./holds.ts";
import { deliver } from "./reserve.ts";
import type { Server } from "./server.ts";
import { identify } from "./take.ts";

export async function get(server: Server, tube: Tube, id: string): Promise<Job> {
  const job = await read(server, tube, id);
  if (!job) throw refusal("job_not_found");
  return job;
}

export async function reserve(server: Server, tube: Tube, id: string, ttrMs: number | undefined): Promise<Reserved> {
  const { control, holds, pool } = server;
  await catchUp(server, id);
  const { state, timeLeftMs } = await findToChange(server, tube, id);
  // The server rounds the time that is left down to a second.
  const until = performance.now() + timeLeftMs + 1000;
  const client = await pool.taker();
  // In a later run the id could be that of another tube's job.
  if (client.run !== control.run) throw new WireError("the server was restarted");

  const sentAt = performance.now();
  const reply = await client.ask(`reserve-job ${id}`);
  if (reply.word === "UNKNOWN_COMMAND") {
    throw new Problem("unsupported", "Reserving a job by its id needs beanstalkd 1.12 or later. Upgrade the server.");
  }
  const reserved = expected(reply, "RESERVED", "NOT_FOUND").word === "RESERVED" ? [reply] : [];
  const [job] = await identify(holds, client, reserved, sentAt);
  if (!job) throw await whyOutOfReach(server, tube, id);
  if (state === "buried") job.hold.was = { state };
  if (state === "delayed") job.hold.was = { state, until };
  return deliver(holds, tube, job, ttrMs);
}

export async function kick(server: Server, tube: Tube, id: string): Promise<void> {
  const { control } = server;
  await findToChange(server, tube, id);
  if (expected(await control.ask(`kick-job ${id}`), "KICKED", "NOT_FOUND").word === "KICKED") return;
  await find(control, tube, id);
  throw refusal("not_kickable");
}

export async function cancel(server: Server, tube: Tube, id: string, force: boolean): Promise<void> {
  const { control, holds } = server;
  await findToChange(server, tube, id);
  await catchUp(server, id);
  const hold = holds.table.get(id);
  if (hold && holds.isLive(hold)) {
    if (hold.lease && !force) throw refusal("job_reserved");
    if (await holds.delete(hold)) return;
  }
  if (expected(await control.ask(`delete ${id}`), "DELETED", "NOT_FOUND").word === "DELETED") return;
  throw await whyOutOfReach(server, tube, id);
}

/** Waits until the server knows of a reservation that has just ended. */
async function catchUp({ holds }: Server, id: string): Promise<void> {
  const hold = holds.table.get(id);
  if (hold && !holds.isLive(hold)) await hold.ending;
}

/** The server answers `NOT_FOUND` both for a job that is gone and for one that is reserved. */
async function whyOutOfReach({ control, holds }: Server, tube: Tube, id: string): Promise<Problem> {
  await find(control, tube, id);
  return refusal(holds.table.get(id) ? "job_reserved" : "held_elsewhere");
}
