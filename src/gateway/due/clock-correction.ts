import { setTimeout as sleep } from "node:timers/promises";
import { isRefusal } from "../../backends/refusals.ts";
import type { NamedRecord, RecordWrite } from "../../backends/store.ts";
import type { Mount } from "../mount.ts";
import type { Router } from "../router.ts";
import { StoredClock } from "./stored-clock.ts";

/** As in the cron of Unix, a clock that goes back by more than this was wrong before. */
export const CORRECTION_MS = 3 * 3_600_000;
const PAUSE_BETWEEN_PAGES_MS = 10;

/** What is done about the records of one kind when the clock turns out to have been ahead. */
export interface Rewinding {
  /** For a record that is due over `CORRECTION_MS` from now: the write that brings it back, if the clock put it there. */
  rewind(record: NamedRecord, now: number): RecordWrite | undefined;
  /** There may be too many to read at each start, so the clock's reading is stored to tell whether that is needed. */
  areMany?: boolean;
}

/** Brings back the records of one kind that were written while their store's clock was far ahead. */
export class ClockCorrection {
  readonly #stored: StoredClock | undefined;
  /** Starts as the gateway's own time, by which records are written until the store has told its own. */
  #latestReading: number;
  /** The clock may have been corrected while no gateway ran. */
  #hasCheckedStart = false;
  #search: Promise<void> | undefined;
  #isStopping = false;

  constructor(
    private readonly mount: Mount,
    private readonly router: Router,
    private readonly kind: string,
    private readonly rewinding: Rewinding,
    private readonly report: (error: unknown) => void,
  ) {
    this.#latestReading = mount.now();
    this.#stored = rewinding.areMany ? new StoredClock(router, mount, kind) : undefined;
  }

  noteReading(now: number, hasRecords: boolean): void {
    this.#latestReading = Math.max(this.#latestReading, now);
    if (this.#search) return;
    if (!this.#hasCheckedStart || now < this.#latestReading - CORRECTION_MS) {
      this.#search = this.#correct(now)
        .catch(this.report)
        .finally(() => {
          this.#search = undefined;
        });
    } else if (hasRecords) {
      // Only once a search has ended, so that the next start repeats one that was cut short.
      this.#stored?.keepUp(this.#latestReading).catch(this.report);
    }
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    await this.#search;
  }

  async #correct(now: number): Promise<void> {
    if (!this.#hasCheckedStart) {
      const beforeStart = (await this.#stored?.latestPossible()) ?? Number.POSITIVE_INFINITY;
      this.#latestReading = Math.max(this.#latestReading, beforeStart);
      this.#hasCheckedStart = true;
    }
    if (now >= this.#latestReading - CORRECTION_MS) return;
    this.#latestReading = now;
    await this.#rewindAll().catch((error) => {
      this.#latestReading = Number.POSITIVE_INFINITY;
      throw error;
    });
  }

  async #rewindAll(): Promise<void> {
    for await (const records of this.mount.records(this.kind)) {
      if (this.#isStopping) return;
      await Promise.all(records.map((record) => this.#rewindOne(record)));
      await sleep(PAUSE_BETWEEN_PAGES_MS);
    }
  }

  async #rewindOne(record: NamedRecord | undefined): Promise<void> {
    const now = this.mount.now();
    const write = record && record.dueAt > now + CORRECTION_MS && this.rewinding.rewind(record, now);
    if (!write) return;
    try {
      await this.router.queueOn(this.mount, write.queue).commit({ records: [{ ...write, announce: true }] });
    } catch (error) {
      if (!isRefusal(error, "record_changed")) throw error;
      await this.#rewindOne(await this.mount.getRecord(write));
    }
  }
}
