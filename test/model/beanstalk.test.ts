import { onTestFinished, test } from "vitest";
import { startBeanstalkd } from "../support/servers.ts";
import { hour } from "./clock.ts";
import { holdToModel, openSubject, patient } from "./compare.ts";
import { Model } from "./model.ts";
import { awaitTimers, withoutRacingTimers } from "./timers.ts";

class BeanstalkModel extends Model {
  burials = 0;

  constructor(rules, report) {
    super({ ...rules, backoffMs: (attempt) => rules.backoffMs(Math.max(attempt, 1)) }, report);
  }

  /** The server keeps the order of burial even within one call. */
  setAside(job, reason) {
    super.setAside(job, reason, ++this.burials);
  }

  /** The server counts a job's kicks and reserves, and doesn't note how many of the reserves came before a kick. */
  kick(job) {
    const tries = job.tries - this.rules.maxAttempts;
    super.kick(job);
    job.tries = tries;
  }

  /** A job that is buried again goes to the back, and one that is delayed again is up to a second late. */
  unreserve(job) {
    super.unreserve(job);
    if (job.state === "buried") job.buriedAt = ++this.burials;
    this.hasRoundedDelay ||= job.state === "delayed";
  }
}

/** Each release starts its delay when it reaches the server, so which of those in one call ends first is open. */
function withOneDelay(step) {
  const first = step.items?.find(({ action }) => action === "release");
  const undelayed = (item) => (item.action === "release" && item !== first ? { ...item, delayMs: 0 } : item);
  return first ? { ...step, items: step.items.map(undelayed) } : step;
}

const withKnownOrder = (step, model) =>
  model.hasRoundedDelay && step.query?.state === "delayed" ? { do: "counts" } : step;

test("beanstalkd answers as the model does, within its limits", patient, async () => {
  const { url, close } = await startBeanstalkd();
  onTestFinished(close);
  const subject = {
    ...(await openSubject(url)),
    Reference: BeanstalkModel,
    narrow: (step, model) => withoutRacingTimers(withOneDelay(withKnownOrder(step, model))),
    catchUp: awaitTimers,
    // The server rounds a delay up to a second, which is too long to wait out.
    delays: [hour, 2 * hour],
  };
  await holdToModel(subject, 80);
});
