import { Coalescer } from "../../batching/coalescer.ts";
import { shareOut } from "../../batching/share-out.ts";

/** Enough to spread a backend's cost for a call thinly. */
const ENOUGH_JOBS = 64;
/** Calls for different queues share little of their cost, so far fewer of those are worth sending ahead. */
const ENOUGH_CALLS = 4;

/** Settlements free places and puts bring jobs, so the reserves of the same turn come last, and find both. */
const stages = ["settle", "put", "reserve"] as const;
type Stage = (typeof stages)[number];

/** Holds the calls to one backend until the turn of the event loop ends, and then makes them all in one run. */
export class Turn {
  readonly #flushes: Record<Stage, (() => void)[]> = { settle: [], put: [], reserve: [] };
  #jobs = 0;
  #heldCalls = 0;
  #callsSentAhead = 0;
  #isOpen = false;

  /** Gives a function that adds a call, and resolves with its answer. The calls of a turn reach `send` as one list. */
  gather<Call, Answer>(stage: Stage, send: (calls: Call[]) => Promise<(Answer | Error)[]>): Gather<Call, Answer> {
    const coalescer = new Coalescer<Call, Answer>(send, (flush) => this.#hold(stage, flush));
    return (call, jobs, bytes) => {
      if (this.#jobs < ENOUGH_JOBS && this.#jobs + jobs >= ENOUGH_JOBS) queueMicrotask(this.#sendAhead);
      this.#jobs += jobs;
      return coalescer.add(call, jobs, bytes);
    };
  }

  /** For callers who each bring a list: the lists are sent as one, and each caller gets the answers to its own. */
  gatherLists<Item, Answer>(stage: Stage, send: (items: Item[]) => Promise<Answer[]>): Gather<Item[], Answer[]> {
    return this.gather(stage, async (lists: Item[][]) => {
      const shares = lists.map(({ length }) => length);
      return shareOut(await send(([] as Item[]).concat(...lists)), shares);
    });
  }

  #hold(stage: Stage, flush: () => void): void {
    this.#flushes[stage].push(flush);
    // Each part that is sent ahead is as large as all before it, so a long turn has few.
    if (++this.#heldCalls === Math.max(ENOUGH_CALLS, this.#callsSentAhead)) queueMicrotask(this.#sendAhead);
    if (this.#isOpen) return;
    this.#isOpen = true;
    setImmediate(this.#end);
  }

  /** With enough to do, the backend starts on it while more gathers. */
  readonly #sendAhead = (): void => {
    this.#callsSentAhead += this.#heldCalls;
    this.#send();
  };

  readonly #end = (): void => {
    this.#isOpen = false;
    this.#callsSentAhead = 0;
    this.#send();
  };

  /** A call may add one of a later stage, as a put does for a waiter, and that one still goes with it. */
  #send(): void {
    for (const stage of stages) for (const flush of this.#flushes[stage].splice(0)) flush();
    this.#jobs = 0;
    this.#heldCalls = 0;
  }
}

export type Gather<Call, Answer> = (call: Call, jobs: number, bytes: number) => Promise<Answer>;
