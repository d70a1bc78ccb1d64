import type { Stop } from "../backend.ts";
import type { Server } from "./server.ts";
import { type Listeners, Watcher } from "./watcher.ts";

/** Who is watching which queue, and a watcher on each server for them. */
export class Watches implements Listeners {
  readonly #wakes = new Map<string, Set<{ wake: () => void }>>();
  readonly #watchers: Map<Server, Watcher>;

  constructor(servers: Server[], emptyQueueDelayMs: number) {
    this.#watchers = new Map(servers.map((server) => [server, new Watcher(server, this, emptyQueueDelayMs)]));
  }

  add(queue: string, wake: () => void): Stop {
    const watch = { wake };
    const watches = this.#wakes.get(queue) ?? new Set();
    this.#wakes.set(queue, watches.add(watch));
    this.lookAgain(queue);
    return () => {
      if (!watches.delete(watch) || watches.size > 0) return;
      this.#wakes.delete(queue);
      for (const watcher of this.#watchers.values()) watcher.forget(queue);
    };
  }

  has(queue: string): boolean {
    return this.#wakes.has(queue);
  }

  wake(queue: string): void {
    for (const { wake } of [...(this.#wakes.get(queue) ?? [])]) wake();
  }

  /** A watcher that has found an item would only find it again, so it waits for a reserve to call this. */
  lookAgain(queue: string): void {
    if (this.has(queue)) for (const watcher of this.#watchers.values()) watcher.look(queue);
  }

  noteTaken(server: Server, queue: string): void {
    this.#watchers.get(server)!.noteTaken(queue);
  }

  /** This gateway made an item ready, which needn't wait for the next poll. */
  announce(server: Server, queue: string): void {
    if (this.#watchers.get(server)!.polls) this.wake(queue);
  }

  /** The server may have come up, or its pool have room again. */
  resume(server: Server): void {
    this.#watchers.get(server)!.resume();
  }

  close(): void {
    this.#wakes.clear();
  }
}
