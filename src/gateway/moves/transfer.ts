import type { Job, NewJob } from "../../backends/job.ts";
import { isRefusal } from "../../backends/refusals.ts";
import { type Change, OUTBOX, type RecordWrite } from "../../backends/store.ts";
import { ignoreProblem } from "../../errors/problem.ts";
import { asRead } from "../operations/changes.ts";
import type { Tally } from "../operations/sweep.ts";
import { outgoing, parseMessage } from "../outbox/message.ts";
import { entryFor, purposeOf, relay } from "../outbox/outbox.ts";
import type { Queue } from "../queue.ts";
import { written } from "../records.ts";
import type { Router } from "../router.ts";

/** A job as it was read, and what it is to become. */
export interface Moving {
  job: Job;
  arrival: NewJob;
}

/** Takes jobs out of a queue on a store and into its outbox in one step, and from there to another queue. */
export class Transfer {
  /** Some jobs are waiting in the outbox. Any further ones would overtake them. */
  isStuck = false;

  constructor(
    private readonly router: Router,
    private readonly source: Queue,
    private readonly target: Queue,
    private readonly isMigration = false,
  ) {}

  /** Relays what another move, perhaps an interrupted one, has in the outbox, since that must arrive first. */
  async finishEarlier(): Promise<void> {
    const { name: queue, mount } = this.source;
    for await (const entries of mount.records(OUTBOX, queue)) {
      for (const entry of entries.filter((each) => purposeOf(each) === "move")) {
        await relay(this.router, entry, mount).catch((error) => {
          if (parseMessage(entry.value).jobs[0]!.queue === this.target.name) this.isStuck = true;
          ignoreProblem(error);
        });
      }
    }
  }

  /** Moves all the jobs or none, together with `records`. Gives their new ids, if they have arrived. */
  async moveExactly(moving: Moving[], records: RecordWrite[] = []): Promise<string[] | undefined> {
    const jobs = moving.map(({ job, arrival }) => ({ ...outgoing(this.target, arrival), notify: job.notify }));
    const entry = entryFor(this.source, { jobs, pastMaxLength: this.isMigration }, "move");
    const changes = moving.map(({ job }): Change => ({ action: "takeOut", ...asRead(job) }));
    await this.source.commit({ records: [...records, entry], changes });
    return relay(this.router, written(entry), this.source.mount).catch((error) => {
      this.isStuck = true;
      return ignoreProblem(error);
    });
  }

  /** Moves those that are still as they were read, in order. */
  async moveUnchanged(moving: Moving[], tally: Tally): Promise<void> {
    if (moving.length === 0 || this.isStuck) return;
    const { health } = this.target.mount;
    if (!health.up) throw health.unavailable();
    // Another call may have taken out the jobs before these, and not yet put them.
    if (this.isMigration) await this.finishEarlier();
    if (this.isStuck) return;
    try {
      await this.moveExactly(moving);
      tally.done += moving.length;
    } catch (error) {
      if (!isRefusal(error, "job_changed", "job_not_found", "job_reserved")) throw error;
      if (moving.length === 1) return;
      // Workers take jobs from the front, so halves soon get past them.
      const half = Math.ceil(moving.length / 2);
      await this.moveUnchanged(moving.slice(0, half), tally);
      await this.moveUnchanged(moving.slice(half), tally);
    }
  }
}
