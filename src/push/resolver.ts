import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { LRUCache } from "lru-cache";

const MAX_NAMES = 10_000;
const KEPT_MS = 5000;
const SLOW_MS = 1000;

/**
 * Finds the addresses of endpoints. The system's lookups share two threads, which a name whose servers are silent holds
 * for many seconds. So each name is looked up once at a time, and those that were slow take turns on one thread.
 */
export class Resolver {
  readonly #addresses = new LRUCache<string, LookupAddress[]>({
    max: MAX_NAMES,
    ttl: KEPT_MS,
    ignoreFetchAbort: true,
    fetchMethod: (name) => (this.#slowNames.has(name) ? this.#lookUpInTurn(name) : this.#lookUp(name)),
  });
  readonly #slowNames = new LRUCache<string, true>({ max: MAX_NAMES });
  #lastSlowLookup: Promise<unknown> = Promise.resolve();

  constructor(private readonly find = (name: string) => lookup(name, { all: true })) {}

  resolve(name: string): Promise<LookupAddress[]> {
    return this.#addresses.forceFetch(name);
  }

  #lookUpInTurn(name: string): Promise<LookupAddress[]> {
    const found = this.#lastSlowLookup.then(() => this.#lookUp(name));
    this.#lastSlowLookup = found.catch(() => {});
    return found;
  }

  async #lookUp(name: string): Promise<LookupAddress[]> {
    const startedAt = performance.now();
    this.#slowNames.delete(name);
    return this.find(name).catch((error) => {
      if (performance.now() - startedAt >= SLOW_MS) this.#slowNames.set(name, true);
      throw error;
    });
  }
}
