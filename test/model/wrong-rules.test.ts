import fc from "fast-check";
import { expect, test } from "vitest";
import { features as everyFeature } from "../../src/backends/kinds.ts";
import { PretendClock } from "./clock.ts";
import { compare } from "./compare.ts";
import { Model } from "./model.ts";
import { ModelQueue } from "./model-queue.ts";
import { scripts } from "./scripts.ts";

const features = new Set([...everyFeature, "store"]);
const right = Model.prototype;

/** Does the change as it should be done, except that `field` of the job stays as it was. */
const forgetting = (change, field) => ({
  [change](job, ...rest) {
    const before = job[field];
    right[change].call(this, job, ...rest);
    job[field] = before;
  },
});

const wrongRules = {
  "unreserve sends a key to the back": { sendToFront: right.sendToBack },
  "unreserve keeps the slot": forgetting("unreserve", "slot"),
  "a burial keeps the slot": forgetting("setAside", "slot"),
  "a release leaves the receipt good": forgetting("release", "receipt"),
  "a kick gives no fresh attempts": forgetting("kick", "tries"),
  "a kick gives no fresh ttl": forgetting("kick", "expiresAt"),
  "a reserve keeps the progress": forgetting("reserve", "progress"),
  "a touch forgets its length": forgetting("touch", "reservedForMs"),
  "a retry trims": {
    fallDue(job) {
      right.fallDue.call(this, job);
      this.trim(job.key);
    },
  },
  "a timeout ends the receipt": {
    timeOut(job) {
      right.timeOut.call(this, job);
      job.receipt = undefined;
    },
  },
  "every ready job sends its key to the back": {
    makeReady(job, readyAt) {
      right.makeReady.call(this, job, readyAt);
      this.sendToBack(job.key);
    },
  },
  "unique reaches across keys": { nameOf: ({ unique }) => unique },
  "a job keeps its slot without a limit": { comeBack() {} },
  "a job in work holds no slot until there is a limit": {
    reserve(job, terms) {
      right.reserve.call(this, job, terms);
      job.slot &&= job.was.slot || this.rules.keyConcurrency > 0;
    },
  },
  "a snooze counts as an attempt": forgetting("snooze", "tries"),
  "a timeout is no failure": forgetting("timeOut", "failures"),
  "a forced kick leaves the receipt good": forgetting("kick", "receipt"),
  "a replace is not counted": forgetting("replace", "edits"),
  "a pending job's ttl never starts": forgetting("heedSignals", "expiresAt"),
  "a completed job signals nobody": { giveOwedSignals() {} },
  "a job is still before a mark after it has changed state": forgetting("makeReady", "enteredAs"),
  "a rate is never spent": { spend() {} },
  "concurrency and rate hold nothing back": { limitsOnQueue: () => [] },
  "a job that is taken out is kept": {
    takeOut(job) {
      this.remove(job, "cancelled");
    },
  },
  "no notice is written": {
    notice() {
      this.report("outbox", 1);
    },
  },
};

/** A backend of one queue, which is the model with some of its methods replaced. */
function backendWith(methods) {
  const model = Object.assign(new Model(), methods);
  const queue = new ModelQueue(model);
  return { store: queue.store, queue: (_name, rules, report) => Object.assign(model, { rules, report }) && queue };
}

function search(methods, numRuns) {
  const subject = { features, Time: PretendClock, catchUp: (queue, { now }) => queue.model.advanceTo(now) };
  const play = (script) => compare({ ...subject, backend: backendWith(methods) }, script);
  return fc.check(fc.asyncProperty(scripts(features), play), { seed: 1, numRuns, endOnFailure: true });
}

test("the model agrees with itself", async () => {
  expect((await search({}, 20)).errorInstance).toBeNull();
});

test.each(Object.keys(wrongRules))("a driver is caught if %s", async (name) => {
  const { errorInstance } = await search(wrongRules[name], 500);
  expect(errorInstance?.message).toMatch("The driver (+) and the model (-) differ");
});
