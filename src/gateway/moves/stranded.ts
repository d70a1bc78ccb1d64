import type { Logger } from "pino";
import { ignoreProblem } from "../../errors/problem.ts";
import type { Mount } from "../mount.ts";
import { count, jobsIn } from "../operations/counts.ts";
import type { Queue } from "../queue.ts";
import { namesOn } from "../queue-names.ts";
import type { Router } from "../router.ts";

const MAX_LOGGED_NAMES = 20;

/** The kinds of record that belong with a queue, and follow it to another store. */
export const recordsOfQueue = ["policy", "schedule", "sqsQueue"];

/** The queues that have jobs or records on a backend other than the one that the rules now send them to. */
export class Stranded {
  readonly #mountsByQueue = new Map<string, Set<Mount>>();
  readonly #searches = new Set<Promise<void>>();

  constructor(
    private readonly router: Router,
    private readonly log: Logger,
  ) {}

  /** Searches each backend once, each time that it comes up. */
  start(): void {
    if (this.router.mounts.length === 1) return;
    for (const mount of this.router.mounts) {
      mount.health.whenUp(() => {
        const search = this.#search(mount).catch(ignoreProblem);
        this.#searches.add(search);
        void search.finally(() => this.#searches.delete(search));
      });
    }
  }

  queues(): Iterable<string> {
    return this.#mountsByQueue.keys();
  }

  has(queue: string): boolean {
    return this.#mountsByQueue.has(queue);
  }

  /** The queue on each backend where something of it was left behind. */
  async formerQueues({ name, mount }: Queue): Promise<Queue[]> {
    await Promise.all(this.#searches);
    if (!this.has(name) || mount !== this.router.mountOf(name)) return [];
    return [...this.#mountsByQueue.get(name)!].map((former) => this.router.queueOn(former, name));
  }

  add({ name, mount }: Pick<Queue, "name" | "mount">): void {
    this.#mountsByQueue.set(name, new Set(this.#mountsByQueue.get(name)).add(mount));
  }

  forget({ name, mount }: Queue): void {
    const mounts = this.#mountsByQueue.get(name);
    if (mounts?.delete(mount) && mounts.size === 0) this.#mountsByQueue.delete(name);
  }

  async #search(mount: Mount): Promise<void> {
    const found = new Set([...(await this.#queuesWithJobs(mount)), ...(await this.#queuesWithRecords(mount))]);
    for (const name of found) this.add({ name, mount });
    if (found.size === 0) return;
    this.log.warn(
      { backend: mount.name, queues: [...found].slice(0, MAX_LOGGED_NAMES), count: found.size },
      "Queues are stranded on a backend that the rules don't send them to. Move them with jobgate migrate",
    );
  }

  async #queuesWithJobs(mount: Mount): Promise<string[]> {
    const isElsewhere = (name: string): boolean => !mount.isSameAs(this.router.mountOf(name));
    const names = await namesOn(mount, undefined, Number.POSITIVE_INFINITY, isElsewhere);
    const held = await Promise.all(names.map((name) => this.#holdsJobs(this.router.queueOn(mount, name))));
    return names.filter((_, at) => held[at]);
  }

  async #holdsJobs(queue: Queue): Promise<boolean> {
    const counts = await count(queue);
    // The outbox of a queue on beanstalkd or Kestrel belongs in the first store.
    return counts.paused || jobsIn(counts) > 0 || (Boolean(counts.outbox) && !this.#isHome(queue.mount, queue.name));
  }

  #isHome(store: Mount, queue: string): boolean {
    return store.isSameAs(this.router.policies.homeOf(this.router.mountOf(queue))!);
  }

  async #queuesWithRecords(mount: Mount): Promise<string[]> {
    const { store } = mount.backend;
    if (!store || this.router.stores.length === 1) return [];
    const names = new Set<string>();
    for (const kind of recordsOfQueue)
      for await (const records of mount.records(kind)) for (const { queue } of records) names.add(queue);
    return [...names].filter((name) => !this.#isHome(mount, name));
  }
}
