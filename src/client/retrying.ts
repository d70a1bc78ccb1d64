import { isInDoubt, isTemporary, type JobgateError, mayRecover } from "./error.ts";
import { sleep } from "./signals.ts";

/** Half of the gateway's idempotency window, after which a repeat could add a job twice. */
const MAX_SECONDS = 300;
const MAX_DOUBLINGS = 4;

// Drawn once, so that processes spread out while the calls of one stay together and share batches.
const firstPauseMs = 75 + Math.random() * 50;

/** The time that one call has for further tries, counted from its first failure. */
class RetryBudget {
  readonly #deadline: number;
  #pauses = 0;

  constructor(
    seconds: number,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.#deadline = Date.now() + Math.min(seconds, MAX_SECONDS) * 1000;
  }

  /** Waits until the next try is due. Answers `false` at once if that would be too late. */
  async pauseAfter(error: unknown): Promise<boolean> {
    const backoffMs = firstPauseMs * 2 ** Math.min(this.#pauses++, MAX_DOUBLINGS);
    const pauseMs = Math.max(backoffMs, ((error as JobgateError).retryAfter ?? 0) * 1000);
    if (Date.now() + pauseMs > this.#deadline) return false;
    await sleep(pauseMs, this.signal);
    return true;
  }
}

/** The three ways to try a request again. They differ in what they do when its outcome is in doubt. */
export class Retries {
  constructor(private readonly seconds = 10) {}

  /** For a request that must not take effect twice: it is tried again only if nothing was done. */
  async atMostOnce<T>(attempt: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    let budget: RetryBudget | undefined;
    for (;;) {
      signal?.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        budget ??= new RetryBudget(this.seconds, signal);
        if (!isTemporary(error) || !(await budget.pauseAfter(error))) throw error;
      }
    }
  }

  /** For a request that is safe to repeat. `attempt` is told whether an earlier try may have taken effect. */
  async repeatable<T>(attempt: (inDoubt: boolean) => Promise<T>, signal?: AbortSignal): Promise<T> {
    let budget: RetryBudget | undefined;
    let doubt: unknown;
    for (;;) {
      signal?.throwIfAborted();
      try {
        return await attempt(doubt !== undefined);
      } catch (error) {
        if (!mayRecover(error)) throw error;
        if (isInDoubt(error)) doubt = error;
        budget ??= new RetryBudget(this.seconds, signal);
        // An earlier doubt outranks a later outage, which would claim that nothing was done.
        if (!(await budget.pauseAfter(error))) throw doubt ?? error;
      }
    }
  }

  /**
   * Repeats a request that ended in `doubt`, under its idempotency key, until it succeeds. No failure of a repeat
   * tells what became of the first try, so it is the doubt that is thrown.
   */
  async resolveDoubt<T>(doubt: unknown, repeat: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    const budget = new RetryBudget(this.seconds, signal);
    let failure = doubt;
    while (mayRecover(failure) && (await budget.pauseAfter(failure))) {
      try {
        return await repeat();
      } catch (error) {
        signal?.throwIfAborted();
        failure = error;
      }
    }
    throw doubt;
  }
}
