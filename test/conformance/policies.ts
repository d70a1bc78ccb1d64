import { randomBytes } from "node:crypto";

/** A queue gets one of these by starting with its name. */
const policies = {
  defaults: { needs: "priority", rule: { priority: 7, ttr: 60 } },
  later: { needs: "delay", rule: { delay: 3600 } },
  twice: { needs: "retries", rule: { maxAttempts: 2 } },
  backoff: { needs: "retries", rule: { backoff: { initial: 100, factor: 2, max: 300, jitter: 0 } } },
  jitter: { needs: "retries", rule: { backoff: { initial: 1000, factor: 1, max: 2000, jitter: 0.5 } } },
  brief: { needs: "ttl", rule: { ttl: 0.1 } },
  kept: { needs: "keep", rule: { keep: 600 } },
  three: { needs: "maxLength", rule: { maxLength: 3 } },
  latest: { needs: "maxPerKey", rule: { maxPerKey: 2 } },
  ordered: { needs: "keyConcurrency", rule: { keyConcurrency: 1 } },
  pairs: { needs: "keyConcurrency", rule: { keyConcurrency: 2 } },
  narrow: { needs: "concurrency", rule: { concurrency: 2 } },
  paced: { needs: "rate", rule: { rate: { max: 4 } } },
  hourly: { needs: "rate", rule: { rate: { max: 1, per: 3600, burst: 3 } } },
  fair: { needs: "keyRate", rule: { keyRate: { max: 1, per: 3600 } } },
  unpushed: { needs: "push", rule: { push: { url: "http://127.0.0.1:1/" } } },
  dead: { needs: "move", rule: { deadLetter: "dead-letters" } },
};

const rules = Object.entries(policies).map(([name, { needs, rule }]) => ({
  needs,
  rule: { match: `${name}-*`, ...rule },
}));

export const rulesWithin = (features) => rules.filter(({ needs }) => features.includes(needs)).map(({ rule }) => rule);
export const rulesBeyond = (features) => rules.filter(({ needs }) => !features.includes(needs)).map(({ rule }) => rule);

/** Random, because a Kestrel server named by JOBGATE_TEST_KESTREL outlives the run. */
export const queueName = (policy = "plain") => `${policy}-${randomBytes(6).toString("hex")}`;
