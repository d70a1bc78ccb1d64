import { isInDoubt, isPassing, JobgateError } from "./error.ts";
import { sleep } from "./signals.ts";

/**
 * What a call does when its outcome is in doubt: `fail`, or `repeat` as after a passing failure. One that is out to
 * `resolve` the doubt repeats only once there is one, and leaves other failures to its caller.
 */
export type InDoubt = "fail" | "repeat" | "resolve";

export type Retrying = <T>(
  attempt: (doubt?: JobgateError) => Promise<T>,
  inDoubt: InDoubt,
  signal?: AbortSignal,
) => Promise<T>;

/** Half of the gateway's idempotency window, after which a repeat could add a job twice. */
const MAX_SECONDS = 300;

// Drawn once, so that processes spread out while the calls of one stay together and share batches.
const firstBackoffMs = 75 + Math.random() * 50;

export const retryingFor =
  (seconds = 10): Retrying =>
  async (attempt, inDoubt, signal) => {
    let doubt: JobgateError | undefined;
    for (let tries = 0, failedAt = 0; ; tries++) {
      signal?.throwIfAborted();
      try {
        return await attempt(doubt);
      } catch (error) {
        if (!(error instanceof JobgateError)) throw error;
        if (isInDoubt(error)) doubt = error;
        else if (!isPassing(error)) throw (inDoubt === "resolve" && doubt) || error;
        failedAt ||= Date.now();
        const pauseMs = Math.max(firstBackoffMs << Math.min(tries, 4), (error.retryAfter ?? 0) * 1000);
        const hopeless = Date.now() + pauseMs > failedAt + Math.min(seconds, MAX_SECONDS) * 1000;
        // An earlier doubt outranks a later refusal, which would claim that nothing was done.
        if (hopeless || inDoubt === (doubt ? "fail" : "resolve")) throw doubt ?? error;
        await sleep(pauseMs, signal);
      }
    }
  };
