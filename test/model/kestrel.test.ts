import { onTestFinished, test } from "vitest";
import { startKestrel } from "../support/kestrel.ts";
import { holdToModel, openSubject, patient } from "./compare.ts";
import { sortedBy } from "./lines.ts";
import { Model } from "./model.ts";
import { awaitTimers, withoutRacingTimers } from "./timers.ts";

class KestrelModel extends Model {
  /** A job that comes back goes to the head. Those that come back together stay in the order they were taken. */
  line(key) {
    return sortedBy(super.line(key), (job) => (job.takenAs ? [-job.returnedAt, job.takenAs] : [0, job.sequence]));
  }

  reserve(job, terms) {
    super.reserve(job, terms);
    job.takenAs = this.receiptsIssued;
  }

  makeReady(job, readyAt) {
    super.makeReady(job, readyAt);
    job.returnedAt = this.now;
  }

  unreserve(job) {
    super.unreserve(job);
    job.returnedAt = this.now;
  }

  /** There is no late delete. */
  timeOut(job) {
    super.timeOut(job);
    Object.assign(job, { receipt: undefined, returnedAt: job.reservedUntil });
  }
}

/** The asks of one call are read over several connections at once, so which of them gets which job is open. */
const narrow = (step) => withoutRacingTimers(step.asks ? { ...step, asks: step.asks.slice(0, 1) } : step);

/** An id names a reservation, so once that has ended the driver can't tell whether the job is gone. */
const blur = (answer) => answer?.map?.((part) => (part === "job_not_found" ? "stale_receipt" : part)) ?? answer;

test("Kestrel answers as the model does, within its limits", patient, async () => {
  const { url, close } = await startKestrel();
  onTestFinished(close);
  await holdToModel({ ...(await openSubject(url)), Reference: KestrelModel, narrow, blur, catchUp: awaitTimers }, 40);
});
