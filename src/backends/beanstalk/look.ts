import type { Counts, Page, Paged, PeekQuery } from "../backend.ts";
import type { Job, Stats } from "../job.ts";
import { refusal } from "../refusals.ts";
import { type Client, expected } from "./client.ts";
import type { Hold, Tube } from "./holds.ts";
import { isUnchangedSince, momentOf } from "./mark.ts";
import { probe } from "./probe.ts";
import { isJobId, isOwnTube, maxUint32, tubeName } from "./protocol.ts";
import type { Server } from "./server.ts";
import { type JobStats, jobCountsOf, jobStatsOf, parseList, parseStats } from "./stats.ts";

const TUBES_PER_ROUND = 250;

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

/** The next job of a state. The server can't name its reserved jobs, so of those only this gateway's are found. */
export async function peek(server: Server, tube: Tube, { state, before }: PeekQuery): Promise<Paged<Job>> {
  // On a busy queue the job may have moved on before its stats are read.
  for (let tries = 0; tries < 5; tries++) {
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

export function countsOf(stats: Stats | undefined): Counts {
  return {
    ...jobCountsOf(stats),
    keys: 0,
    dropped: 0,
    paused: Number(stats?.pause) > 0,
    pausedUntil: pauseEndOf(stats),
    ...(stats && { stats }),
  };
}

function pauseEndOf(stats: Stats | undefined): number | undefined {
  const seconds = Number(stats?.pause);
  // The longest pause stands for one without an end.
  return seconds > 0 && seconds < maxUint32 ? Date.now() + Number(stats!["pause-time-left"]) * 1000 : undefined;
}

export async function list(
  { control }: Server,
  { limit, cursor = "" }: Page,
  wanted = (_: string) => true,
): Promise<string[]> {
  const tubes = parseList(expected(await control.ask("list-tubes"), "OK").body)
    .filter((tube) => tube > cursor && tubeName.pattern.test(tube) && !isOwnTube(tube) && wanted(tube))
    .sort();
  const names: string[] = [];
  while (tubes.length > 0 && names.length < limit) {
    // The server walks through all its tubes for each command, so none is asked for in vain.
    const round = tubes.splice(0, Math.min(TUBES_PER_ROUND, limit - names.length));
    const stats = await Promise.all(round.map((tube) => control.tubeStats(tube)));
    names.push(...round.filter((_, index) => isInUse(countsOf(stats[index]))));
  }
  return names;
}

export async function totals({ control }: Server): Promise<{ queues: number; counts: Counts }> {
  const stats = await control.serverStats();
  return { queues: Number(stats["current-tubes"]), counts: { ...countsOf(undefined), ...jobCountsOf(stats) } };
}

/** The server also lists a tube that is merely used or watched. */
function isInUse({ ready, delayed, reserved, buried, paused }: Counts): boolean {
  return paused || ready + delayed + reserved + buried > 0;
}
