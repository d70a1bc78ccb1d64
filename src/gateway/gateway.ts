import { setTimeout as sleep } from "node:timers/promises";
import type { Logger } from "pino";
import type { Config } from "../config/config.ts";
import { ruleFor } from "../config/rules.ts";
import { Problem } from "../errors/problem.ts";
import { toMs } from "../input/fields.ts";
import { Followers } from "./followers.ts";
import { MemoryBudget } from "./memory-budget.ts";
import type { Meter } from "./meter.ts";
import { Mount } from "./mount.ts";
import { policyOf } from "./policy.ts";
import { Queue } from "./queue.ts";
import { Reservations } from "./reservations.ts";

const MAX_CACHED_QUEUES = 20_000;
const LONGEST_PROBE_INTERVAL_MS = 60_000;

/** Routes queues to their backends, and holds what waits on them. */
export class Gateway {
  readonly reservations: Reservations;
  readonly followers: Followers;
  draining = false;
  /** When somebody, presumably a load balancer, last asked whether to send requests here. */
  probedAt = Number.NEGATIVE_INFINITY;
  readonly #queues = new Map<string, Queue>();

  private constructor(
    readonly mounts: Mount[],
    readonly memory: MemoryBudget,
    private readonly config: Config,
    private readonly meterOf: (queue: string) => Meter,
  ) {
    this.reservations = new Reservations(config.limits.waiters);
    this.followers = new Followers(config.limits.streams);
  }

  static async open(config: Config, log: Logger, meterOf: (queue: string) => Meter): Promise<Gateway> {
    const memory = new MemoryBudget(config.limits.bufferedBytes);
    const opened = await Promise.allSettled(config.backends.map((backend) => Mount.open(backend, config, memory, log)));
    const mounts = opened.flatMap((mount) => (mount.status === "fulfilled" ? mount.value : []));
    const gateway = new Gateway(mounts, memory, config, meterOf);
    const failed = opened.find((mount) => mount.status === "rejected");
    if (!failed) return gateway;
    await gateway.close();
    throw failed.reason;
  }

  queue(name: string): Queue {
    const cached = this.#queues.get(name);
    if (cached) return cached;
    const queue = this.queueOn(this.mountOf(name), name);
    const allowed = queue.mount.backend.limits.queueName;
    if (allowed && !allowed.pattern.test(name)) {
      throw new Problem(
        "invalid_request",
        `queue "${name}" can't be stored: backend "${queue.mount.name}" is ${queue.mount.kind.title}, and its queue names are ${allowed.rule}.`,
      );
    }
    // A queue object holds nothing that lasts, so forgetting them all is safe.
    if (this.#queues.size >= MAX_CACHED_QUEUES) this.#queues.clear();
    this.#queues.set(name, queue);
    return queue;
  }

  mountOf(queue: string): Mount {
    const { backend } = ruleFor(this.config.rules, queue);
    return this.mounts.find(({ name }) => name === backend) ?? this.mounts[0]!;
  }

  /** A queue on any backend, whether or not its name is routed there. */
  queueOn(mount: Mount, name: string): Queue {
    const policy = policyOf(ruleFor(this.config.rules, name), mount.config, this.config.limits);
    return new Queue(name, mount, policy, this.meterOf(name), this.#wake);
  }

  readonly #wake = (queue: string): void => this.reservations.wake(queue);

  /** Ends every wait, then gives workers time to settle the jobs that would be released with this gateway. */
  async drain(): Promise<void> {
    this.draining = true;
    this.reservations.drain();
    this.followers.drain();
    const graceMs = toMs(this.config.limits.drain);
    // A balancer goes on sending requests until it has seen that this gateway isn't ready.
    const balanced = performance.now() - this.probedAt < LONGEST_PROBE_INTERVAL_MS;
    await Promise.all([balanced && sleep(graceMs), ...this.mounts.map((mount) => mount.drain(graceMs))]);
  }

  async close(): Promise<void> {
    await Promise.all(this.mounts.map(({ backend }) => backend.close()));
  }
}
