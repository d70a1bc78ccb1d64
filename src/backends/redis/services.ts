import type { Health } from "../health.ts";
import type { Calls } from "./calls.ts";
import type { Keys } from "./keys.ts";
import type { Runner } from "./runner.ts";
import type { Subscriptions } from "./subscriptions.ts";
import type { Undelivered } from "./undelivered.ts";

/** What the store and all queues of one backend share. */
export interface Services {
  health: Health;
  keys: Keys;
  runner: Runner;
  calls: Calls;
  subscriptions: Subscriptions;
  undelivered: Undelivered;
}
