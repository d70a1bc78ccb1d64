import type { RecordAddress } from "../../backends/store.ts";
import type { Mount } from "../mount.ts";
import { overwrite } from "../records.ts";
import type { Router } from "../router.ts";

const INTERVAL_MS = 3_600_000;
/** A record must belong to a queue, and no queue can have this name. */
const NO_QUEUE = "-";

/**
 * A recent reading of a store's clock, kept in that store for the next gateway that starts. Its calls are made again
 * a second after a failure, so they pass by the backend's `retry`.
 */
export class StoredClock {
  readonly #address: RecordAddress;
  #reading = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly router: Router,
    private readonly mount: Mount,
    name: string,
  ) {
    this.#address = { queue: NO_QUEUE, kind: "clock", name };
  }

  /** The latest time that any gateway can have read, or nothing if none has been stored. */
  async latestPossible(): Promise<number | undefined> {
    const record = await this.mount.backend.store!.getRecord(this.#address);
    if (!record) return undefined;
    this.#reading = Number(record.value);
    return this.#reading + INTERVAL_MS;
  }

  /** Writes about once an hour, and at once if the clock has jumped. */
  async keepUp(reading: number): Promise<void> {
    if (Math.abs(reading - this.#reading) <= INTERVAL_MS) return;
    const { driver } = this.router.queueOn(this.mount, NO_QUEUE);
    await driver.store!.commit({ records: [overwrite(this.#address, String(reading))] });
    this.#reading = reading;
  }
}
