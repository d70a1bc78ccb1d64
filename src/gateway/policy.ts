import type { Rules } from "../backends/backend.ts";
import type { BackendConfig } from "../config/backends.ts";
import type { Limits, QueueRule } from "../config/schema.ts";
import { toMs } from "../input/fields.ts";

/** All that the configuration says of one queue: the rules that its backend applies, and the defaults of its puts. */
export interface Policy extends Rules {
  priority: number;
  delayMs: number;
  ttlMs: number;
  keepMs: number;
  maxBodyBytes: number;
  idempotencyWindowMs: number;
}

export function policyOf(rule: Partial<QueueRule>, { defaults }: BackendConfig, limits: Limits): Policy {
  return {
    priority: rule.priority ?? defaults.priority ?? 1000,
    delayMs: toMs(rule.delay ?? defaults.delay ?? 0),
    ttrMs: toMs(rule.ttr ?? defaults.ttr ?? 3600),
    ttlMs: toMs(rule.ttl ?? 0),
    keepMs: toMs(rule.keep ?? 0),
    maxAttempts: rule.maxAttempts ?? 0,
    maxLength: rule.maxLength ?? 0,
    maxPerKey: rule.maxPerKey ?? 0,
    keyConcurrency: rule.keyConcurrency ?? 0,
    backoffMs: rule.backoff ? backoffOf(rule.backoff) : defaultBackoffMs,
    maxBodyBytes: limits.bodyBytes,
    idempotencyWindowMs: toMs(limits.idempotencyWindow),
  };
}

function backoffOf(backoff: NonNullable<QueueRule["backoff"]>): Rules["backoffMs"] {
  const { initial = 1, factor = 2, max = Math.max(600, initial), jitter = 0 } = backoff;
  // The growth may reach Infinity, which times 0 is not a number.
  return (attempt) => toMs(Math.min(initial && initial * factor ** (attempt - 1), max) * (1 - jitter * Math.random()));
}

const doublingMs = backoffOf({});

/** A passing fault is retried at once, and one bad job still can't spin at the head of its queue. */
function defaultBackoffMs(attempt: number): number {
  return attempt <= 1 ? 0 : doublingMs(attempt - 1);
}
