import type { Job } from "../job.ts";
import { refusal } from "../refusals.ts";
import { type Client, expected } from "./client.ts";
import type { Tube } from "./holds.ts";
import { probe } from "./probe.ts";
import { isJobId } from "./protocol.ts";
import type { Server } from "./server.ts";
import { type JobStats, jobStatsOf, parseStats } from "./stats.ts";

/** Ids are per server, so a job counts only if it is in this tube. */
export async function find(control: Client, tube: Tube, id: string): Promise<JobStats> {
  const stats = isJobId(id) ? await control.jobStats(id) : undefined;
  if (stats?.tube !== tube.name) throw refusal("job_not_found");
  return stats;
}

export async function findToChange(server: Server, tube: Tube, id: string): Promise<JobStats> {
  const { control, binlog } = server;
  const stats = await find(control, tube, id);
  if (stats.state !== "buried") return stats;
  if (binlog.isOn) await probe(control, binlog);
  server.checkBuriedAreSafe();
  return stats;
}

export async function read({ control, holds, history }: Server, tube: Tube, id: string): Promise<Job | undefined> {
  if (!isJobId(id)) return undefined;
  const [found, statsReply] = await control.send([`peek ${id}`, `stats-job ${id}`]);
  const stats = jobStatsOf(statsReply!);
  if (stats?.tube !== tube.name || expected(found!, "FOUND", "NOT_FOUND").word !== "FOUND") return undefined;

  const { state, priority, ttrMs, ageMs, timeLeftMs } = stats;
  const now = Date.now();
  const job: Job = { id, state, priority, ttrMs, body: found!.body, createdAt: now - ageMs };
  job.attempts = history.attemptsOf(id, stats);
  job.stats = parseStats(statsReply!.body);
  if (state === "delayed") job.readyAt = now + timeLeftMs;
  if (state === "reserved") {
    const lease = holds.table.get(id)?.lease;
    job.reservedUntil = now + (lease ? Math.round(lease.until - performance.now()) : timeLeftMs);
  }
  return job;
}
