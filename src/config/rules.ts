import { type Feature, lacking } from "../backends/kinds.ts";
import { ConfigError } from "../errors/problem.ts";
import { matches, overlap } from "../input/patterns.ts";
import type { BackendConfig } from "./backends.ts";
import type { QueueRule } from "./schema.ts";

const featureOf = {
  priority: "priority",
  delay: "delay",
  ttr: "ttr",
  ttl: "ttl",
  keep: "keep",
  maxAttempts: "retries",
  backoff: "retries",
  maxLength: "maxLength",
  maxPerKey: "maxPerKey",
  keyConcurrency: "keyConcurrency",
} as const satisfies Record<Exclude<keyof QueueRule, "match" | "backend">, Feature>;

/** A queue's settings, each from the first matching rule that has it. */
export function ruleFor(rules: QueueRule[], queue: string): Partial<QueueRule> {
  return Object.assign({}, ...rules.filter((rule) => matches(rule.match, queue)).reverse());
}

/** Refuses a rule that names no backend, or that gives any queue a policy which its backend lacks. */
export function checkRules(rules: QueueRule[], backends: BackendConfig[]): void {
  const backendOf = (name = backends[0]!.name) => backends.find((backend) => backend.name === name);
  const stray = rules.findIndex((rule) => !backendOf(rule.backend));
  if (stray >= 0) {
    throw new ConfigError(`queues[${stray}].backend must be one of ${backends.map(({ name }) => name).join(", ")}.`);
  }
  const routes = ["*", ...rules.filter((rule) => rule.backend).map((rule) => rule.match)];
  for (const [index, rule] of rules.entries()) {
    // The most general name in an overlap matches no rule that the whole overlap doesn't, so it stands for all.
    for (const queue of routes.flatMap((route) => overlap(rule.match, route) ?? [])) {
      const backend = backendOf(ruleFor(rules, queue).backend)!;
      for (const [setting, feature] of Object.entries(featureOf)) {
        if (!(setting in rule) || backend.kind.features.has(feature)) continue;
        throw new ConfigError(`queues[${index}].${lacking(setting, feature, queue, backend)}`);
      }
    }
  }
}
