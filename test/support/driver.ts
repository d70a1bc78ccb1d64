import { Health } from "../../src/backends/health.ts";
import { kindOf } from "../../src/backends/kinds.ts";

/** Opens a backend with no gateway in front of it. */
export async function openDriver(url, options = {}) {
  const health = new Health("test");
  const { open } = await kindOf(url).load();
  const backend = await open({ url, health, gatewayId: "a", connectTimeoutMs: 10_000, timeoutMs: 10_000, ...options });
  return { backend, health };
}

export const rules = (overrides = {}) => ({
  ttrMs: 3_600_000,
  maxAttempts: 0,
  maxLength: 0,
  maxPerKey: 0,
  keyConcurrency: 0,
  backoffMs: () => 0,
  ...overrides,
});

export const newJob = (body, overrides = {}) => ({
  body: Buffer.from(body),
  contentType: "",
  priority: 1000,
  delayMs: 0,
  ttrMs: 3_600_000,
  ttlMs: 0,
  keepMs: 0,
  maxAttempts: 0,
  key: "",
  unique: "",
  meta: "",
  idempotency: undefined,
  ...overrides,
});

export const ask = (overrides = {}) => ({
  max: 1,
  maxBytes: 16 * 2 ** 20,
  ttrMs: undefined,
  round: false,
  ...overrides,
});
