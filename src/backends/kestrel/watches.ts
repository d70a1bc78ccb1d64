import type { Stop } from "../backend.ts";
import { Lookout, type Watchers } from "./lookout.ts";
import type { Server } from "./server.ts";

/** Who is watching which queue, and a lookout on each server for them. */
export class Watches implements Watchers {
  readonly #wakes = new Map<string, Set<{ wake: () => void }>>();
  readonly #lookouts: Map<Server, Lookout>;

  constructor(servers: Server[], emptyQueueDelayMs: number) {
    this.#lookouts = new Map(servers.map((server) => [server, new Lookout(server, this, emptyQueueDelayMs)]));
  }

  add(queue: string, wake: () => void): Stop {
    const watch = { wake };
    const watches = this.#wakes.get(queue) ?? new Set();
    this.#wakes.set(queue, watches.add(watch));
    this.lookAgain(queue);
    return () => {
      if (!watches.delete(watch) || watches.size > 0) return;
      this.#wakes.delete(queue);
      for (const lookout of this.#lookouts.values()) lookout.forget(queue);
    };
  }

  has(queue: string): boolean {
    return this.#wakes.has(queue);
  }

  wake(queue: string): void {
    for (const { wake } of [...(this.#wakes.get(queue) ?? [])]) wake();
  }

  /** A lookout that has found an item would only find it again, so it waits for a reserve to call this. */
  lookAgain(queue: string): void {
    if (this.has(queue)) for (const lookout of this.#lookouts.values()) lookout.look(queue);
  }

  /** This gateway made an item ready, which needn't wait for the next poll. */
  announce(server: Server, queue: string): void {
    if (this.#lookouts.get(server)!.polls) this.wake(queue);
  }

  /** The server may have come up, or its pool have room again. */
  resume(server: Server): void {
    this.#lookouts.get(server)!.resume();
  }

  close(): void {
    this.#wakes.clear();
  }
}
