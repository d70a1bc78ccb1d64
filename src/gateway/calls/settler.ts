import { setTimeout as sleep } from "node:timers/promises";
import type { Queue as Driver, Settle } from "../../backends/backend.ts";
import { isRefusal } from "../../backends/refusals.ts";
import type { Problem, Result } from "../../errors/problem.ts";
import type { Meter } from "../meter.ts";

const MAX_RELAY_WAIT_MS = 100;

/** The answer to a settlement waits a little for what it set off in other queues. */
export function waitForRelay(relaying: Promise<unknown> | undefined): Promise<unknown> {
  return Promise.race([relaying, sleep(MAX_RELAY_WAIT_MS, undefined, { ref: false })]);
}

/** Sends one queue's settlements to the backend that has their jobs. */
export class Settler {
  /** The relay of the queue's latest notice. */
  relaying: Promise<void> | undefined;

  constructor(
    private readonly meter: Meter,
    /** The same queue on the backends where its jobs were left behind. */
    private readonly formerDrivers: () => Promise<Driver[]>,
  ) {}

  async send(driver: Driver, items: Settle[]): Promise<Result<undefined>[]> {
    const earlierRelay = this.relaying;
    const results = await driver.settle(items);
    if (results.some(isUnknownHere)) await this.#settleLeftBehind(items, results);
    let acknowledged = 0;
    for (const [index, { action }] of items.entries()) {
      if (results[index]) continue;
      if (action === "delete") acknowledged++;
      else if (action === "release") this.meter.count("released", 1);
    }
    this.meter.count("acknowledged", acknowledged);
    // Whoever looks right after the answer then finds a dead letter in its queue.
    if (this.relaying !== earlierRelay && items.some(({ action }) => action === "release")) {
      await waitForRelay(this.relaying);
    }
    return results;
  }

  /** A worker may have had its job since before the queue was routed here. */
  async #settleLeftBehind(items: Settle[], results: Result<undefined>[]): Promise<void> {
    for (const former of await this.formerDrivers()) {
      const unknown = [...results.keys()].filter((index) => isUnknownHere(results[index]));
      if (unknown.length === 0) return;
      const there = await former
        .settle(unknown.map((index) => items[index]!))
        .catch((error: Problem) => unknown.map(() => error));
      for (const [at, index] of unknown.entries()) if (there[at]?.code !== "job_not_found") results[index] = there[at];
    }
  }
}

const isUnknownHere = (result: Result<undefined>): boolean => isRefusal(result, "job_not_found", "stale_receipt");
