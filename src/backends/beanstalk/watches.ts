import { setTimeout as sleep } from "node:timers/promises";
import type { Stop } from "../backend.ts";
import { checkTube } from "./client.ts";
import type { Server } from "./server.ts";
import type { HeldJob } from "./take.ts";
import { countsOf } from "./tubes.ts";
import { Watcher } from "./watcher.ts";

/** A job that the gateway hasn't come for by then goes back, for others to have. */
const PARK_MS = 1000;
const CLOSE_MS = 1000;

interface Watch {
  wakes: Set<() => void>;
  slot: Slot;
  /** How many reserves are on their way. */
  reserves: number;
  parked?: { job: HeldJob; timer: NodeJS.Timeout } | undefined;
}

/** A blocking reserve, and how many tubes share it. */
interface Slot {
  watcher: Watcher;
  watches: number;
}

/** beanstalkd can only wait by reserving, so a watch parks the job that it finds until the gateway comes for it. */
export class Watches {
  readonly #watches = new Map<string, Watch>();
  readonly #slots: Slot[];

  constructor(private readonly server: Server) {
    const newSlot = () => ({ watcher: new Watcher(server, (job) => this.#park(job)), watches: 0 });
    this.#slots = Array.from({ length: server.pool.watchers }, newSlot);
  }

  add(tube: string, wake: () => void): Stop {
    const watch = this.#watches.get(tube) ?? this.#start(checkTube(tube));
    // A function of its own, since two watches may share one `wake`.
    const listener = () => wake();
    watch.wakes.add(listener);
    if (watch.parked) setImmediate(() => watch.wakes.has(listener) && wake());
    return () => {
      if (watch.wakes.delete(listener) && watch.wakes.size === 0) this.#stop(tube, watch);
    };
  }

  /** Runs a reserve, which must deal with the parked job if it is given one. Gives nothing if there is no need to. */
  async reserving<T>(tube: string, reserve: (parked: HeldJob | undefined) => Promise<T>): Promise<T | undefined> {
    const watch = this.#watches.get(tube);
    if (!watch) return reserve(undefined);
    watch.reserves++;
    try {
      // A block gets a tube's first job, so a reserve beside it would hand out the second ahead of the first.
      if (watch.slot.watcher.has(tube)) {
        const { ready, paused } = countsOf(await this.server.control.tubeStats(tube));
        if (ready > 0 && !paused) await watch.slot.watcher.recall(tube);
        else if (!watch.parked) return undefined;
      }
      return await reserve(this.#claim(watch));
    } finally {
      watch.reserves--;
      this.#resumeSoon(tube);
    }
  }

  async unpark(tube: string): Promise<void> {
    const watch = this.#watches.get(tube);
    if (!watch?.parked) return;
    const job = this.#claim(watch);
    if (job) await this.server.holds.giveBack(job.hold);
    this.#resumeSoon(tube);
  }

  async close(): Promise<void> {
    for (const [tube, watch] of this.#watches) this.#stop(tube, watch);
    const finished = Promise.all(this.#slots.map(({ watcher }) => watcher.finished()));
    const closed = new AbortController();
    await Promise.race([finished, sleep(CLOSE_MS, undefined, { signal: closed.signal })]);
    closed.abort();
  }

  #start(tube: string): Watch {
    const slot = this.#slots.reduce((best, other) => (other.watches < best.watches ? other : best));
    const watch = { wakes: new Set<() => void>(), slot, reserves: 0 };
    this.#watches.set(tube, watch);
    slot.watches++;
    slot.watcher.add(tube);
    return watch;
  }

  #claim(watch: Watch): HeldJob | undefined {
    const { parked } = watch;
    clearTimeout(parked?.timer);
    watch.parked = undefined;
    return parked && this.server.holds.isLive(parked.job.hold) ? parked.job : undefined;
  }

  /** By the next turn the gateway has stopped the watch or asked again, if it is going to. */
  #resumeSoon(tube: string): void {
    const resume = () => {
      const watch = this.#watches.get(tube);
      if (watch && !watch.parked && watch.reserves === 0) watch.slot.watcher.add(tube);
    };
    setImmediate(() => setImmediate(resume));
  }

  #stop(tube: string, watch: Watch): void {
    void this.unpark(tube);
    this.#watches.delete(tube);
    watch.wakes.clear();
    watch.slot.watches--;
    watch.slot.watcher.remove(tube);
  }

  #park(job: HeldJob): void {
    const { tube } = job.hold.stats;
    const watch = this.#watches.get(tube);
    if (!watch || watch.parked) return void this.server.holds.giveBack(job.hold);
    // The watch may be a newer one than found the job, and have another watcher.
    watch.slot.watcher.remove(tube);
    watch.parked = { job, timer: setTimeout(() => this.unpark(tube), PARK_MS) };
    for (const wake of [...watch.wakes]) wake();
  }
}
