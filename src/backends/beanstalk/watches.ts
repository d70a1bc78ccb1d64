import { setTimeout as sleep } from "node:timers/promises";
import type { Stop } from "../backend.ts";
import { checked } from "./client.ts";
import { Lookout } from "./lookout.ts";
import type { Server } from "./server.ts";
import type { Catch } from "./take.ts";

/** A job that the gateway hasn't come for by then goes back, for others to have. */
const parkMs = 1000;
const closeMs = 1000;

interface Watch {
  wakes: Set<() => void>;
  post: Post;
  /** How many are on their way. */
  reserves: number;
  parked?: { job: Catch; timer: NodeJS.Timeout } | undefined;
}

interface Post {
  lookout: Lookout;
  watches: number;
}

/** beanstalkd can only wait by reserving, so a watch parks the job that it finds until the gateway comes for it. */
export class Watches {
  readonly #watches = new Map<string, Watch>();
  readonly #posts: Post[];

  constructor(private readonly server: Server) {
    const newPost = () => ({ lookout: new Lookout(server, (job) => this.#park(job)), watches: 0 });
    this.#posts = Array.from({ length: server.pool.lookouts }, newPost);
  }

  add(tube: string, wake: () => void): Stop {
    const watch = this.#watches.get(tube) ?? this.#start(checked(tube));
    // A function of its own, since two watches may share one `wake`.
    const listener = () => wake();
    watch.wakes.add(listener);
    if (watch.parked) setImmediate(() => watch.wakes.has(listener) && wake());
    return () => {
      if (watch.wakes.delete(listener) && watch.wakes.size === 0) this.#stop(tube, watch);
    };
  }

  /** Runs a reserve, which must deal with the parked job if it is given one. */
  async withParked<T>(tube: string, reserve: (parked: Catch | undefined) => Promise<T>): Promise<T> {
    const watch = this.#watches.get(tube);
    if (!watch) return reserve(undefined);
    const { parked } = watch;
    clearTimeout(parked?.timer);
    watch.parked = undefined;
    watch.reserves++;
    try {
      return await reserve(parked && this.server.holds.isLive(parked.job.hold) ? parked.job : undefined);
    } finally {
      watch.reserves--;
      // By the next turn the gateway has stopped the watch or asked again, if it is going to. A block beside its
      // reserves would take jobs out of their order.
      setImmediate(() => setImmediate(() => this.#resume(tube, watch)));
    }
  }

  unpark(tube: string): Promise<void> {
    return this.withParked(tube, async (job) => job && this.server.holds.giveBack(job.hold));
  }

  async close(): Promise<void> {
    for (const [tube, watch] of this.#watches) this.#stop(tube, watch);
    const finished = Promise.all(this.#posts.map(({ lookout }) => lookout.finished()));
    const patience = new AbortController();
    await Promise.race([finished, sleep(closeMs, undefined, { signal: patience.signal })]);
    patience.abort();
  }

  #start(tube: string): Watch {
    const post = this.#posts.reduce((best, other) => (other.watches < best.watches ? other : best));
    const watch = { wakes: new Set<() => void>(), post, reserves: 0 };
    this.#watches.set(tube, watch);
    post.watches++;
    post.lookout.add(tube);
    return watch;
  }

  #resume(tube: string, { wakes, parked, reserves, post }: Watch): void {
    if (wakes.size > 0 && !parked && reserves === 0) post.lookout.add(tube);
  }

  #stop(tube: string, watch: Watch): void {
    void this.unpark(tube);
    this.#watches.delete(tube);
    watch.wakes.clear();
    watch.post.watches--;
    watch.post.lookout.remove(tube);
  }

  #park(job: Catch): void {
    const { tube } = job.hold.stats;
    const watch = this.#watches.get(tube);
    if (!watch || watch.parked) return void this.server.holds.giveBack(job.hold);
    // The watch may be a newer one than found the job, and have another lookout.
    watch.post.lookout.remove(tube);
    watch.parked = { job, timer: setTimeout(() => this.unpark(tube), parkMs) };
    for (const wake of [...watch.wakes]) wake();
  }
}
