import Type from "typebox";
import type { BackendOptions } from "../backends/backend.ts";
import { type Kind, kindOf, kinds } from "../backends/kinds.ts";
import { ConfigError } from "../errors/problem.ts";
import { count, positiveSeconds, priority, seconds, toMs } from "../input/fields.ts";
import { textChecker } from "../input/validation.ts";
import type { BackendSettings, RetryStrategy, Settings } from "./schema.ts";
import { withoutEmpty } from "./text.ts";

export interface BackendConfig {
  name: string;
  kind: Kind;
  /** Its URL without the login and the query, which may hold passwords. */
  address: string;
  options: Omit<BackendOptions, "health" | "gatewayId">;
  retry: RetryStrategy | undefined;
  /** For puts, where neither the request nor a rule has a value. */
  defaults: { priority?: number; delay?: number; ttr?: number };
}

const checkBeanstalkVariables = textChecker(
  Type.Partial(
    Type.Object({
      BEANSTALK_CONNECT_TIMEOUT: positiveSeconds("", 3600),
      BEANSTALK_DEFAULT_JOB_PRIORITY: priority(""),
      BEANSTALK_DEFAULT_JOB_DELAY: seconds(""),
      BEANSTALK_DEFAULT_JOB_TTR: positiveSeconds(""),
      BEANSTALK_READ_BUFFER_SIZE: count("", 2 ** 30),
    }),
  ),
  (sentence) => new ConfigError(sentence),
);

/** Writes each backend in the one form that the schema knows, and sets aside retry functions, which it can't hold. */
export function expandBackends({ backends, data = "./jobgate-data" }: Settings): {
  backends: unknown;
  strategies: Map<string, RetryStrategy>;
} {
  const strategies = new Map<string, RetryStrategy>();
  if (backends === undefined) return { backends: { main: { url: `embedded:${data}` } }, strategies };
  const entries = typeof backends === "object" && !Array.isArray(backends) ? Object.entries(backends ?? {}) : [];
  if (entries.length === 0) throw new ConfigError("backends must name at least one, such as main: redis://127.0.0.1.");
  const expanded = entries.map(([name, backend]) => {
    if (typeof backend === "string") return [name, { url: backend }];
    if (typeof backend?.retry !== "function") return [name, backend];
    strategies.set(name, backend.retry);
    return [name, { ...backend, retry: { tries: 0 } }];
  });
  return { backends: Object.fromEntries(expanded), strategies };
}

export function configureBackend(
  name: string,
  settings: BackendSettings,
  strategies: Map<string, RetryStrategy>,
  variables: NodeJS.ProcessEnv,
): BackendConfig {
  const kind = kindFor(name, settings);
  const beanstalk = kind.name === "beanstalk" ? checkBeanstalkVariables(withoutEmpty(variables)) : {};
  const { retry, connectTimeout, timeout = 5, emptyQueueDelay, ...asGiven } = settings;
  return {
    name,
    kind,
    address: kind.name === "embedded" ? settings.url : settings.url.replace(/\?.*/s, "").replace(/\/\/.*@/s, "//"),
    options: {
      ...asGiven,
      connectTimeoutMs: toMs(connectTimeout ?? beanstalk.BEANSTALK_CONNECT_TIMEOUT ?? 10),
      timeoutMs: toMs(timeout),
      emptyQueueDelayMs: toMs(emptyQueueDelay),
      readBufferBytes: beanstalk.BEANSTALK_READ_BUFFER_SIZE,
    },
    retry: strategies.get(name) ?? (retry && ((attempt) => (attempt <= retry.tries ? (retry.delay ?? 1) : undefined))),
    defaults: {
      priority: beanstalk.BEANSTALK_DEFAULT_JOB_PRIORITY,
      delay: beanstalk.BEANSTALK_DEFAULT_JOB_DELAY,
      ttr: beanstalk.BEANSTALK_DEFAULT_JOB_TTR,
    },
  };
}

/** Only the scheme: the rest is the driver's to read. */
export function checkUrl(place: string, url: string): Kind {
  const kind = kindOf(url);
  if (kind) return kind;
  const schemes = kinds.flatMap((known) => known.schemes.map((scheme) => `${scheme}:`));
  throw new ConfigError(`${place} must start with one of ${schemes.join(" ")}`);
}

function kindFor(name: string, settings: BackendSettings): Kind {
  const kind = checkUrl(`backends.${name}.url`, settings.url);
  const foreign = kinds.flatMap((other) => other.settings).filter((setting) => !kind.settings.includes(setting));
  const stray = foreign.find((setting) => settings[setting as keyof BackendSettings] !== undefined);
  if (stray) throw new ConfigError(`backends.${name}.${stray} is not a setting of ${kind.title}. Remove it.`);
  return kind;
}
