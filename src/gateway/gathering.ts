import { Coalescer } from "../batching/coalescer.ts";
import { shareOut } from "../batching/share-out.ts";

/** Enough to spread a backend's cost for a call thinly. */
const ENOUGH_JOBS = 64;

/** A coalescer that doesn't wait for the turn to end once it has enough, so the backend works while more gathers. */
export class Gathering<Call, Answer> extends Coalescer<Call, Answer> {
  /** Since the last sending. */
  #jobs = 0;

  constructor(send: (calls: Call[]) => Promise<Answer[]>) {
    super((calls) => {
      this.#jobs = 0;
      return send(calls);
    }, setImmediate);
  }

  override add(call: Call, jobs: number, bytes: number): Promise<Answer> {
    if (this.#jobs < ENOUGH_JOBS && this.#jobs + jobs >= ENOUGH_JOBS) queueMicrotask(this.flush);
    this.#jobs += jobs;
    return super.add(call, jobs, bytes);
  }
}

/** For callers who each bring a list: the lists are sent as one, and each caller gets the answers to its own. */
export function gatheringLists<Item, Answer>(send: (items: Item[]) => Promise<Answer[]>): Gathering<Item[], Answer[]> {
  return new Gathering(async (lists) => {
    const shares = lists.map(({ length }) => length);
    return shareOut(await send(([] as Item[]).concat(...lists)), shares);
  });
}
