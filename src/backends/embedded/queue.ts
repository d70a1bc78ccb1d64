import { Problem, type Result } from "../../errors/problem.ts";
import type { Effect, Queue, Report, Rules, Stop, Taken } from "../backend.ts";
import { cancelById, getById, kickById, reserveById } from "./by-id.ts";
import type { Traits } from "./committer.ts";
import type { Ledger, News } from "./ledger.ts";
import { counts, peek } from "./look.ts";
import { spell } from "./numeral.ts";
import { putGroups } from "./put.ts";
import { serveAsks } from "./reserve.ts";
import { giveBack, settle } from "./settle.ts";
import type { Store } from "./store.ts";
import { sweep } from "./sweep.ts";
import { advance } from "./time.ts";

type Operation<T> = (queue: Ledger, caughtUp: boolean) => Result<T>;

interface Performed<T> {
  result: Result<T>;
  news: News;
}

const EFFECTS: Effect[] = ["timedOut", "buried", "dropped"];
const BEHIND = Symbol("more is due than one slice");

export function openQueue(store: Store, name: string, rules: Rules, report: Report): Queue {
  const watched = `queue ${name}`;
  const followed = (id: string) => `job ${name} ${id}`;

  function perform<T>(operation: Operation<T>): Performed<T> {
    const queue = store.ledgerOf(name, rules);
    queue.beginCall();
    return { result: operation(queue, advance(queue)), news: queue.news };
  }

  async function call<T>(operation: Operation<T>, traits?: Traits<Performed<T>>): Promise<T> {
    const { news, result } = await store.committer.run(() => perform(operation), traits);
    for (const effect of EFFECTS) if (news.effects[effect] > 0) report(effect, news.effects[effect]);
    for (const seq of news.followedSeqs) store.events.emit(followed(spell(seq)));
    if (news.wakes) store.events.emit(watched);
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
    store.events.on(event, listener);
    return () => {
      clearImmediate(first);
      store.events.off(event, listener);
    };
  }

  return {
    put: (groups) => call((queue) => putGroups(queue, groups), { grows: true }),
    reserve: (asks) =>
      call((queue) => serveAsks(queue, asks), {
        undo: ({ result }) => perform((queue) => giveBack(queue, result as Taken)),
      }),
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
        queue.news.wakes = true;
      }),
    watch: (wake) => listen(watched, wake),
    follow: (id, changed) => listen(followed(id), changed),
  };
}
