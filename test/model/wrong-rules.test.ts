import fc from "fast-check";
import { expect, test } from "vitest";
import { features as everyFeature } from "../../src/backends/kinds.ts";
import { PretendClock } from "./clock.ts";
import { compare } from "./compare.ts";
import { Model } from "./model.ts";
import { ModelQueue } from "./model-queue.ts";
import { scripts } from "./scripts.ts";

const features = new Set(everyFeature);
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
  "a kick gives no fresh attempts": forgetting("kick", "attemptsAtKick"),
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
  "unique reaches across keys": {
    holderOfUnique: (jobs, key, unique) =>
      right.holderOfUnique(
        jobs.map((job) => ({ ...job, key })),
        key,
        unique,
      ),
  },
};

/** Compares the model with a copy that has some of its methods replaced. */
function search(methods, numRuns) {
  const subject = {
    features,
    Time: PretendClock,
    backend: { queue: (_name, rules, report) => new ModelQueue(Object.assign(new Model(rules, report), methods)) },
    catchUp: (queue, { now }) => queue.model.advanceTo(now),
  };
  const property = fc.asyncProperty(scripts(features), (script) => compare(subject, script));
  return fc.check(property, { seed: 1, numRuns, endOnFailure: true });
}

test("the model agrees with itself", async () => {
  expect((await search({}, 20)).errorInstance).toBeNull();
});

test.each(Object.keys(wrongRules))("a driver is caught if %s", async (name) => {
  const { errorInstance } = await search(wrongRules[name], 500);
  expect(errorInstance?.message).toMatch("The driver (+) and the model (-) differ");
});
