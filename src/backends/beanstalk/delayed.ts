import { LRUCache } from "lru-cache";
import type { Job } from "../job.ts";
import { read } from "./find.ts";
import type { Tube } from "./holds.ts";
import { peek } from "./peek.ts";
import type { Server } from "./server.ts";
import { jobStatsOf } from "./stats.ts";

/** Trying this many ids in vain costs about as much as moving one job by itself. */
const IDS_PER_ROUND = 100;
const REMEMBERED_TUBES = 1000;

/** Reads a tube's delayed jobs for a migration. A peek shows only one, so the ids after that one are tried too. */
export class DelayedReader {
  /** For each tube, the job that was read last, with the latest time at which it can have been put. */
  readonly #previous = new LRUCache<string, { id: number; putAt: number }>({ max: REMEMBERED_TUBES });

  constructor(private readonly server: Server) {}

  async next(tube: Tube, limit: number, maxBytes: number): Promise<Job[]> {
    const { items: jobs } = await peek(this.server, tube, { state: "delayed", limit, maxBytes });
    const [first] = jobs;
    if (!first) return [];
    let lastId = Number(first.id);
    let bytes = first.body.length;
    for (;;) {
      const room = Math.floor((maxBytes - bytes) / Math.max(1, bytes / jobs.length));
      const length = Math.min(IDS_PER_ROUND, limit - jobs.length, room);
      const found =
        length > 0
          ? await this.#delayedAmong(
              tube,
              Array.from({ length }, () => String(++lastId)),
            )
          : [];
      if (found.length === 0) return jobs.map((job) => ({ ...job, readyAt: this.#dueAt(tube, job) }));
      jobs.push(...found);
      for (const { body } of found) bytes += body.length;
    }
  }

  async #delayedAmong(tube: Tube, ids: string[]): Promise<Job[]> {
    const { server } = this;
    const stats = (await server.control.send(ids.map((id) => `stats-job ${id}`))).map(jobStatsOf);
    const delayed = ids.filter((_, index) => stats[index]?.tube === tube.name && stats[index].state === "delayed");
    const jobs = await Promise.all(delayed.map((id) => read(server, tube, id)));
    return jobs.filter((job): job is Job => job?.state === "delayed");
  }

  /**
   * The server rounds the time that is left down to a second, so a second is added. Jobs that were put one after another
   * would still change places by that rounding, unless none counts as put before the one with the previous id.
   */
  #dueAt({ name }: Tube, { id, readyAt, stats }: Job): number {
    const latest = readyAt! + 1000;
    if (stats!.releases !== 0) return latest;
    const delayMs = Number(stats!.delay) * 1000;
    const previous = this.#previous.get(name);
    const putAt = Math.max(latest - delayMs, previous && previous.id < Number(id) ? previous.putAt : 0);
    this.#previous.set(name, { id: Number(id), putAt });
    return putAt + delayMs;
  }
}
