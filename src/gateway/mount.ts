import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Backend } from "../backends/backend.ts";
import { Health } from "../backends/health.ts";
import type { Kind } from "../backends/kinds.ts";
import type { BackendConfig } from "../config/backends.ts";
import type { Config } from "../config/config.ts";
import { ConfigError, Problem } from "../errors/problem.ts";
import { toMs } from "../input/fields.ts";
import type { MemoryBudget } from "./memory-budget.ts";
import { PutGate } from "./put-gate.ts";

/** A configured backend, open, with what guards every call to it: the bound on pending work, and retries. */
export class Mount {
  readonly name: string;
  readonly kind: Kind;
  readonly putGate = new PutGate();
  #pendingJobs = 0;
  readonly #stopping = new AbortController();

  private constructor(
    readonly config: BackendConfig,
    readonly backend: Backend,
    readonly health: Health,
    readonly memory: MemoryBudget,
    private readonly maxPendingJobs: number,
  ) {
    this.name = config.name;
    this.kind = config.kind;
    setMaxListeners(0, this.#stopping.signal);
  }

  static async open(
    config: BackendConfig,
    { gatewayId, limits }: Config,
    memory: MemoryBudget,
    log: Logger,
  ): Promise<Mount> {
    let wasDown = false;
    const health = new Health(config.name, (up, reason) => {
      if (!up) log.warn({ backend: config.name, reason }, "Backend is down");
      else if (wasDown) log.info({ backend: config.name }, "Backend is back");
      wasDown = !up;
    });
    const { open } = await config.kind.load();
    try {
      return new Mount(
        config,
        await open({ ...config.options, gatewayId, health }),
        health,
        memory,
        limits.pendingJobs,
      );
    } catch (error) {
      throw error instanceof ConfigError ? new ConfigError(`backends.${config.name}: ${error.message}`) : error;
    }
  }

  /** Refuses new jobs while too many are on their way. Work that empties queues is always let in. */
  checkRoom(): void {
    if (this.#pendingJobs < this.maxPendingJobs) return;
    throw new Problem(
      "overloaded",
      `Backend "${this.name}" has ${this.#pendingJobs} jobs on their way to it (limits.pendingJobs). Nothing was done; try again shortly.`,
    );
  }

  async pending<Answer>(jobs: number, call: Promise<Answer>): Promise<Answer> {
    this.#pendingJobs += jobs;
    try {
      return await call;
    } finally {
      this.#pendingJobs -= jobs;
    }
  }

  /** Makes a call that changes something. It is repeated only if it was never sent. */
  write<Answer>(call: () => Promise<Answer>): Promise<Answer> {
    return this.config.retry ? this.#retrying(call, ["backend_unavailable"]) : call();
  }

  read<Answer>(call: () => Promise<Answer>): Promise<Answer> {
    return this.#retrying(call, ["backend_unavailable", "outcome_unknown"]).catch((error) => {
      // A read that got no answer changed nothing, so its caller may repeat it too.
      throw error.code === "outcome_unknown" ? this.health.unavailable("it did not answer") : error;
    });
  }

  async #retrying<Answer>(call: () => Promise<Answer>, safe: Problem["code"][]): Promise<Answer> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await call();
      } catch (error) {
        const repeatable = error instanceof Problem && safe.includes(error.code);
        const delay = repeatable ? this.config.retry?.(attempt, error) : undefined;
        // A strategy of the user's own may say no in any way.
        if (typeof delay !== "number" || !(delay >= 0)) throw error;
        await sleep(toMs(delay), undefined, { signal: this.#stopping.signal }).catch(() => Promise.reject(error));
      }
    }
  }

  /** Gives workers time to settle the jobs that would be released with this gateway, then ends all retrying. */
  async drain(graceMs: number): Promise<void> {
    await this.backend.drain?.(graceMs);
    this.#stopping.abort();
  }
}
