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

  /** Hands over the parked job, if there is one. The tube isn't looked at again until `resume`. */
  claim(tube: string): Catch | undefined {
    const watch = this.#watches.get(tube);
    if (!watch?.parked) return undefined;
    const { job, timer } = watch.parked;
    clearTimeout(timer);
    watch.parked = undefined;
    return this.server.holds.isLive(job.hold) ? job : undefined;
  }

  /** Not at once: the reserve that has just ended may have served the last waiter, and then the watch stops. */
  resume(tube: string): void {
    const watch = this.#watches.get(tube);
    if (watch) setImmediate(() => watch.wakes.size > 0 && !watch.parked && watch.post.lookout.add(tube));
  }

  async unpark(tube: string): Promise<void> {
    const job = this.claim(tube);
    if (job) await this.server.holds.giveBack(job.hold);
    this.resume(tube);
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
    const watch = { wakes: new Set<() => void>(), post };
    this.#watches.set(tube, watch);
    post.watches++;
    post.lookout.add(tube);
    return watch;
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
