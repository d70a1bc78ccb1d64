import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import { isRefusal } from "../../backends/refusals.ts";
import type { NamedRecord, NoticeEvent } from "../../backends/store.ts";
import { ignoreProblem, Problem } from "../../errors/problem.ts";
import { Gate } from "../calls/gate.ts";
import type { RecordHandler } from "../due/due-work.ts";
import { EndNotices } from "../flows/signals.ts";
import type { Mount } from "../mount.ts";
import { moveDeadLetter } from "../moves/dead-letters.ts";
import { relayRecord } from "../moves/records.ts";
import { update } from "../records.ts";
import type { Router } from "../router.ts";
import { type Purpose, purposeOf, relay } from "./outbox.ts";

const RETRY_MS = 1000;
const QUIET_MS = 60_000;
/** Thousands may fall due together, and each is read with its body. */
const DEAD_LETTERS_AT_ONCE = 32;

type Action = (entry: NamedRecord, mount: Mount) => Promise<unknown>;

function actionsOf(router: Router): Record<Purpose | NoticeEvent, Action> {
  const ends = new EndNotices(router);
  const deadLetters = new Gate(DEAD_LETTERS_AT_ONCE);
  const relayJobs: Action = (entry, mount) => relay(router, entry, mount);
  const passOnEnd: Action = (notice, mount) => ends.passOn(notice, mount);
  return {
    put: relayJobs,
    move: relayJobs,
    followUp: relayJobs,
    record: (entry, mount) => relayRecord(router, entry, mount),
    exhausted: (notice, mount) => deadLetters.pass(1, () => moveDeadLetter(router, notice, mount)),
    completed: passOnEnd,
    cancelled: passOnEnd,
    dropped: passOnEnd,
  };
}

/** Acts on the outbox entries that are due. One that fails stays, and the log says why, once a minute for a queue. */
export function dueEntryHandler(router: Router, log: Logger): RecordHandler {
  const actions = actionsOf(router);
  const logged = new LRUCache<string, true>({ max: 1000, ttl: QUIET_MS });
  return async (entry, mount) => {
    try {
      await actions[purposeOf(entry) as keyof typeof actions](entry, mount);
    } catch (error) {
      if (isRefusal(error, "record_changed")) return;
      // Refused if the action has postponed it already.
      const records = [update(entry, { dueAt: mount.now() + RETRY_MS })];
      await router.queueOn(mount, entry.queue).commit({ records }).catch(ignoreProblem);
      if (!(error instanceof Problem) || !mount.health.up) throw error;
      if (logged.has(entry.queue)) return;
      logged.set(entry.queue, true);
      log.warn({ queue: entry.queue, reason: error.message }, "Work is waiting in an outbox");
    }
  };
}
