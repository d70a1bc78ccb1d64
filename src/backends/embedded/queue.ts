import { Problem, type Result } from "../../problem.ts";
import type { Effect, Queue, Report, Rules, Stop } from "../backend.ts";
import { cancelById, getById, kickById, reserveById } from "./by-id.ts";
import { Ledger } from "./ledger.ts";
import { counts, peek } from "./look.ts";
import { spell } from "./numeral.ts";
import { putGroups } from "./put.ts";
import { serveAsks } from "./reserve.ts";
import { settle } from "./settle.ts";
import type { Store } from "./store.ts";
import { sweep } from "./sweep.ts";
import { advance } from "./time.ts";

const BEHIND = Symbol("more is due than one slice");

export function openQueue(store: Store, name: string, rules: Rules, report: Report): Queue {
  const watched = `queue ${name}`;
  const followed = (id: string) => `job ${name} ${id}`;

  async function call<T>(operation: (queue: Ledger, caughtUp: boolean) => Result<T>, grows = false): Promise<T> {
    const { queue, result } = await store.committer.run(() => {
      const queue = new Ledger(store, name, rules);
      const result = operation(queue, advance(queue));
      queue.close();
      return { queue, result };
    }, grows);
    for (const [effect, jobs] of Object.entries(queue.effects)) if (jobs > 0) report(effect as Effect, jobs);
    for (const seq of queue.followedSeqs) store.news.emit(followed(spell(seq)));
    if (queue.wakes) store.news.emit(watched);
    if (result instanceof Problem) throw result;
    return result;
  }

  /** For answers about many jobs, which a backlog would make wrong. */
  async function callCaughtUp<T>(operation: (queue: Ledger) => Result<T>): Promise<T> {
    for (;;) {
      const result = await call<T | typeof BEHIND>((queue, caughtUp) => (caughtUp ? operation(queue) : BEHIND));
      if (result !== BEHIND) return result;
    }
  }

  /** The first call covers whatever happened before the listening began. */
  function listen(event: string, listener: () => void): Stop {
    const first = setImmediate(listener);
    store.news.on(event, listener);
    return () => {
      clearImmediate(first);
      store.news.off(event, listener);
    };
  }

  return {
    put: (groups) => call((queue) => putGroups(queue, groups), true),
    reserve: (asks) => call((queue) => serveAsks(queue, asks)),
    settle: (items) => call((queue) => items.map((item) => settle(queue, item))),
    counts: () => callCaughtUp(counts),
    peek: (query) => callCaughtUp((queue) => peek(queue, query)),
    sweep: (what) => callCaughtUp((queue) => sweep(queue, what)),
    byId: {
      get: (id) => call((queue) => getById(queue, id)),
      reserve: (id, ttrMs) => call((queue) => reserveById(queue, id, ttrMs)),
      kick: (id) => call((queue) => kickById(queue, id)),
      cancel: (id, force) => call((queue) => cancelById(queue, id, force)),
    },
    pause: (forMs) =>
      call((queue) => {
        queue.header.pausedUntil = forMs && queue.now + forMs;
        queue.wakes = true;
      }),
    watch: (wake) => listen(watched, wake),
    follow: (id, changed) => listen(followed(id), changed),
  };
}
