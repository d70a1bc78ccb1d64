import { Coalescer } from "../../batching/coalescer.ts";
import { shareOut } from "../../batching/share-out.ts";

/** Enough to spread a backend's cost for a call thinly. */
const ENOUGH_JOBS = 64;
/** Fewer calls are never worth sending ahead. */
const MIN_CALLS_AHEAD = 4;
/** What is left of a busy turn's weight after each later turn. */
const FADING = 0.98;

/** Settlements free places and puts bring jobs, so the reserves of the same turn come last, and find both. */
const stages = ["settle", "put", "reserve"] as const;
type Stage = (typeof stages)[number];

/** Holds the calls to one backend until the turn of the event loop ends, or enough have gathered, and makes them in one run. */
export class Turn {
  readonly #flushes: Record<Stage, (() => void)[]> = { settle: [], put: [], reserve: [] };
  #jobs = 0;
  #heldCalls = 0;
  #callsOfTurn = 0;
  #callsOfBusiestTurn = 0;
  #isOpen = false;

  /** Gives a function that adds a call, and resolves with its answer. The calls of a turn reach `send` as one list. */
  gather<Call, Answer>(stage: Stage, send: (calls: Call[]) => Promise<(Answer | Error)[]>): Gather<Call, Answer> {
    const coalescer = new Coalescer<Call, Answer>(send, (flush) => this.#hold(stage, flush));
    return (call, jobs, bytes) => {
      if (this.#jobs < ENOUGH_JOBS && this.#jobs + jobs >= ENOUGH_JOBS) queueMicrotask(this.#send);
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
    this.#callsOfTurn++;
    // The backend works on one half of the load while the gateway reads the other. Smaller parts would only cost more.
    const half = Math.max(MIN_CALLS_AHEAD, Math.ceil(this.#callsOfBusiestTurn / 2));
    if (++this.#heldCalls === half) queueMicrotask(this.#send);
    if (this.#isOpen) return;
    this.#isOpen = true;
    setImmediate(this.#end);
  }

  readonly #end = (): void => {
    this.#isOpen = false;
    this.#callsOfBusiestTurn = Math.max(this.#callsOfTurn, this.#callsOfBusiestTurn * FADING);
    this.#callsOfTurn = 0;
    this.#send();
  };

  /** A call may add one of a later stage, as a put does for a waiter, and that one still goes with it. */
  readonly #send = (): void => {
    for (const stage of stages) for (const flush of this.#flushes[stage].splice(0)) flush();
    this.#jobs = 0;
    this.#heldCalls = 0;
  };
}

export type Gather<Call, Answer> = (call: Call, jobs: number, bytes: number) => Promise<Answer>;
