import { isRefusal } from "../../backends/refusals.ts";
import type { NamedRecord, RecordWrite } from "../../backends/store.ts";
import { Bell } from "../bell.ts";
import type { Mount } from "../mount.ts";
import type { Router } from "../router.ts";

/** As in the cron of Unix, a clock that goes back by more than this was wrong before. */
export const CORRECTION_MS = 3 * 3_600_000;
const PAUSE_BETWEEN_PAGES_MS = 10;
/** Most searches find nothing, and must not keep an idle gateway busy. */
const PAUSE_PER_SOUND_RECORD_MS = 8;

/** For a record that is due over `CORRECTION_MS` from now: the write that brings it back, if a wrong clock put it there. */
export type Rewind = (record: NamedRecord, now: number) => RecordWrite | undefined;

/** Brings back the records of one store that were written while its clock was far ahead. */
export class ClockCorrection {
  readonly #rewinds = new Map<string, Rewind>();
  /** The clock may have been corrected while no gateway ran, so the first reading starts a search too. */
  #latestReading = Number.POSITIVE_INFINITY;
  #search: Promise<void> | undefined;
  readonly #stopBell = new Bell();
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
    this.#stopBell.ring();
    await this.#search;
  }

  async #rewindAll(): Promise<void> {
    for (const [kind, rewind] of this.#rewinds) {
      for await (const records of this.mount.records(kind)) {
        if (this.#isStopping) return;
        const rewound = await Promise.all(records.map((record) => this.#rewindOne(record, rewind)));
        const soundMs = rewound.includes(true) ? 0 : records.length * PAUSE_PER_SOUND_RECORD_MS;
        await this.#stopBell.next(PAUSE_BETWEEN_PAGES_MS + soundMs);
      }
    }
  }

  /** Tells whether the record needed it. */
  async #rewindOne(record: NamedRecord | undefined, rewind: Rewind): Promise<boolean> {
    const now = this.mount.now();
    const write = record && record.dueAt > now + CORRECTION_MS && rewind(record, now);
    if (!write) return false;
    try {
      await this.router.queueOn(this.mount, write.queue).commit({ records: [{ ...write, announce: true }] });
      return true;
    } catch (error) {
      if (!isRefusal(error, "record_changed")) throw error;
      return this.#rewindOne(await this.mount.getRecord(write), rewind);
    }
  }
}
