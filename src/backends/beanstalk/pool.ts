import { ConfigError } from "../../errors/problem.ts";
import { WireError } from "../wire/connection.ts";
import type { Client } from "./client.ts";
import type { Holds } from "./holds.ts";

/** The server walks through all of a connection's jobs whenever one of them is settled. */
const JOBS_PER_TAKER = 250;
const IDLE_MS = 60_000;

/**
 * The connections that reserve. A taker never blocks, and holds any number of jobs. A waiter blocks, which would hold
 * up the commands for any job of its own, so once it has a job it is out of service until that job is settled.
 */
export class Pool {
  /** How many waiters may be borrowed at once. */
  readonly watchers: number;
  readonly #maxTakers: number;
  readonly #maxWaiters: number;
  readonly #takers = new Set<Client>();
  readonly #waiters = new Set<Client>();
  readonly #borrowed = new Set<Client>();
  readonly #recentlyUsed = new Set<Client>();
  readonly #trimmer: NodeJS.Timeout;
  #nextTaker: Promise<Client> | undefined;
  #closed = false;

  /** `max` counts the control connection too. */
  constructor(
    private readonly connect: () => Promise<Client>,
    private readonly holds: Holds,
    readonly max = 128,
  ) {
    if (max < 3) throw new ConfigError("beanstalkd needs at least 3 connections: to put, to reserve and to wait.");
    this.#maxTakers = Math.ceil(max / 4);
    this.#maxWaiters = max - this.#maxTakers - 1;
    this.watchers = Math.min(Math.ceil(this.#maxWaiters / 4), 8);
    this.#trimmer = setInterval(() => this.#trim(), IDLE_MS).unref();
  }

  get size(): number {
    return this.#takers.size + this.#waiters.size;
  }

  /** Whether so many waiters hold a job that a watcher might find none to borrow. */
  get isShortOfWaiters(): boolean {
    const holding = [...this.#waiters].filter((client) => this.#jobsOn(client) > 0);
    return holding.length > this.#maxWaiters - this.watchers;
  }

  async taker(): Promise<Client> {
    let lightest: Client | undefined;
    for (const client of this.#takers) {
      if (!lightest || this.#jobsOn(client) < this.#jobsOn(lightest)) lightest = client;
      if (this.#jobsOn(lightest) < JOBS_PER_TAKER) return this.#use(lightest);
    }
    if (lightest && this.#takers.size >= this.#maxTakers) return this.#use(lightest);
    this.#nextTaker ??= this.#open(this.#takers).finally(() => (this.#nextTaker = undefined));
    // A server that takes no more connections can still be served by those it has.
    return this.#nextTaker.catch((error) => (lightest?.isOpen ? lightest : Promise.reject(error)));
  }

  /** Runs `work` on a waiter that holds no job, by preference one that already watches `tube`. */
  async withWaiter<T>(tube: string, work: (client: Client) => Promise<T>): Promise<T> {
    const spares = [...this.#waiters].filter((client) => this.#isSpare(client));
    const client = spares.find((spare) => spare.watches(tube)) ?? spares[0] ?? (await this.#open(this.#waiters));
    this.#borrowed.add(client);
    try {
      return await work(client);
    } finally {
      this.#borrowed.delete(this.#use(client));
    }
  }

  closeBlocked(reason: string): void {
    for (const client of this.#borrowed) if (this.#jobsOn(client) === 0) client.close(reason);
  }

  closeAll(reason?: string): void {
    for (const client of [...this.#takers, ...this.#waiters]) client.close(reason);
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#trimmer);
    this.closeAll();
  }

  async #open(role: Set<Client>): Promise<Client> {
    const client = await this.connect();
    if (this.#closed) {
      client.close();
      throw new WireError("the gateway is stopping");
    }
    // A new waiter is spoken for from the start, or another watcher could take it for a spare.
    if (role === this.#waiters) this.#borrowed.add(client);
    role.add(client);
    client.ended.then(() => {
      role.delete(client);
      this.holds.lose(client);
    });
    return this.#use(client);
  }

  #use(client: Client): Client {
    this.#recentlyUsed.add(client);
    return client;
  }

  #jobsOn(client: Client): number {
    return this.holds.table.countOn(client);
  }

  #isSpare(client: Client): boolean {
    return client.isOpen && client.isIdle && !this.#borrowed.has(client) && this.#jobsOn(client) === 0;
  }

  #trim(): void {
    for (const client of [...this.#takers, ...this.#waiters]) {
      if (this.#isSpare(client) && !this.#recentlyUsed.has(client)) client.close();
    }
    this.#recentlyUsed.clear();
  }
}
