import { setTimeout as sleep } from "node:timers/promises";
import { isRefusal } from "../../backends/refusals.ts";
import type { NamedRecord, RecordWrite } from "../../backends/store.ts";
import type { Mount } from "../mount.ts";
import type { Router } from "../router.ts";

/** As in the cron of Unix, a clock that goes back by more than this was wrong before. */
export const CORRECTION_MS = 3 * 3_600_000;
const PAUSE_BETWEEN_PAGES_MS = 10;

/** For a record that is due over `CORRECTION_MS` from now: the write that brings it back, if a wrong clock put it there. */
export type Rewind = (record: NamedRecord, now: number) => RecordWrite | undefined;

/** Brings back the records of one store that were written while its clock was far ahead. */
export class ClockCorrection {
  readonly #rewinds = new Map<string, Rewind>();
  /** The clock may have been corrected while no gateway ran, so the first reading starts a search too. */
  #latestReading = Number.POSITIVE_INFINITY;
  #search: Promise<void> | undefined;
  #isStopping = false;

  constructor(
    private readonly mount: Mount,
    private readonly router: Router,
    private readonly report: (error: unknown) => void,
  ) {}

  cover(kind: string, rewind: Rewind): void {
    this.#rewinds.set(kind, rewind);
  }

  noteReading(now: number): void {
    const isCorrected = now < this.#latestReading - CORRECTION_MS;
    if (!isCorrected) this.#latestReading = Math.max(this.#latestReading, now);
    if (!isCorrected || this.#search) return;
    this.#latestReading = now;
    this.#search = this.#rewindAll()
      .catch((error) => {
        this.#latestReading = Number.POSITIVE_INFINITY;
        this.report(error);
      })
      .finally(() => {
        this.#search = undefined;
      });
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    await this.#search;
  }

  async #rewindAll(): Promise<void> {
    for (const [kind, rewind] of this.#rewinds) {
      for await (const records of this.mount.records(kind)) {
        if (this.#isStopping) return;
        await Promise.all(records.map((record) => this.#rewindOne(record, rewind)));
        await sleep(PAUSE_BETWEEN_PAGES_MS);
      }
    }
  }

  async #rewindOne(record: NamedRecord | undefined, rewind: Rewind): Promise<void> {
    const now = this.mount.now();
    const write = record && record.dueAt > now + CORRECTION_MS && rewind(record, now);
    if (!write) return;
    try {
      await this.router.queueOn(this.mount, write.queue).commit({ records: [{ ...write, announce: true }] });
    } catch (error) {
      if (!isRefusal(error, "record_changed")) throw error;
      await this.#rewindOne(await this.mount.getRecord(write), rewind);
    }
  }
}
