import { Load } from "../load.ts";
import { examine } from "../verdict.ts";

/** Puts, reserves and settlements by workers that don't always behave. */
export const jobs = {
  start({ queues, lasting, features, settings, ...scene }) {
    // A repeat that comes after the window is rightly a second job.
    const usable = features.filter((name) => name !== "idempotency" || !settings.limits?.idempotencyWindow);
    const load = new Load({ ...scene, queues: queues("jobs"), features: usable, unruly: true });
    return { close: () => load.close(), finish: async () => examine(await load.finish(), { lasting }) };
  },
};
