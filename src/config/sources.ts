import { parseDocument, visit } from "yaml";
import { ConfigError } from "../problem.ts";
import { checker } from "../validation.ts";
import { withoutEmpty } from "./backends.ts";
import { readText } from "./config.ts";
import { type Settings, Token } from "./schema.ts";

export interface Flags {
  config?: string;
  host?: string;
  port?: string;
  backend?: string;
  data?: string;
  logLevel?: string;
  noAuth?: boolean;
}

const checkToken = checker(Token, (sentence) => new ConfigError(sentence.replace(/^token/, "JOBGATE_TOKEN")));

/** Lays the variables over the file, and the flags over both. The result has yet to be checked. */
export function gatherSettings(flags: Flags, allVariables: NodeJS.ProcessEnv): Settings {
  const variables = withoutEmpty(allVariables);
  const file = flags.config ?? variables.JOBGATE_CONFIG;
  const settings = file === undefined ? {} : readSettings(file, variables);
  override(settings, {
    host: variables.JOBGATE_HOST,
    port: variables.JOBGATE_PORT,
    backend: variables.JOBGATE_BACKEND,
    data: variables.JOBGATE_DATA,
    logLevel: variables.JOBGATE_LOG_LEVEL,
    noAuth: switchOf("JOBGATE_NO_AUTH", variables.JOBGATE_NO_AUTH),
  });
  override(settings, flags);
  if (flags.data !== undefined && !isEmbedded(settings)) {
    throw new ConfigError("--data is for the embedded store, and another backend is set. Remove one of the two.");
  }
  if (variables.JOBGATE_TOKEN) {
    const admin = checkToken({ name: "JOBGATE_TOKEN", token: variables.JOBGATE_TOKEN, allow: ["admin"] });
    settings.tokens = [settings.tokens ?? [], admin].flat();
  }
  return settings;
}

function override(settings: Settings, { host, port, backend, data, logLevel, noAuth }: Flags): void {
  const plain = { host, port: port && Number(port), data, logLevel, noAuth };
  Object.assign(settings, Object.fromEntries(Object.entries(plain).filter(([, value]) => value !== undefined)));
  const url = backend ?? (data !== undefined && isEmbedded(settings) ? `embedded:${data}` : undefined);
  if (url === undefined) return;
  const [name, first] = firstBackend(settings);
  settings.backends = { ...settings.backends, [name]: { ...first, url } };
}

function firstBackend({ backends }: Settings): [string, { url: string }] {
  const [name, first] = Object.entries(backends ?? {})[0] ?? ["main", "embedded:"];
  return [name, typeof first === "string" ? { url: first } : first];
}

function isEmbedded(settings: Settings): boolean {
  return String(firstBackend(settings)[1]?.url).startsWith("embedded:");
}

function switchOf(name: string, value: string | undefined): boolean | undefined {
  if (value === undefined) return undefined;
  if (!/^(true|false|1|0)$/.test(value)) throw new ConfigError(`${name} must be true, false, 1 or 0.`);
  return value === "true" || value === "1";
}

function readSettings(file: string, variables: NodeJS.ProcessEnv): Settings {
  const text = readText("--config", file);
  // The library's own messages quote the line, which may hold a secret.
  const document = parseDocument(text, { prettyErrors: false });
  const place = (offset: number): string => `${file}, line ${text.slice(0, offset).split("\n").length}`;
  const [error] = document.errors;
  if (error) throw new ConfigError(`${place(error.pos[0])}: ${error.message}.`);
  // Filled in after parsing, so that a variable's text can't be taken for YAML.
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value !== "string" || !scalar.value.includes("${")) return;
      const filled = scalar.value.replace(/\$\{(\w+)\}/g, (_, name: string) => {
        if (variables[name]) return variables[name];
        throw new ConfigError(`${place(scalar.range![0])}: the variable ${name} is not set.`);
      });
      scalar.value = /^(\d{1,15}(\.\d+)?|true|false)$/.test(filled) ? JSON.parse(filled) : filled;
    },
  });
  try {
    return asMap(document.toJS() ?? {});
  } catch (cause) {
    throw new ConfigError(`${file}: ${(cause as Error).message}.`);
  }
}

function asMap(content: unknown): Settings {
  if (typeof content === "object" && !Array.isArray(content)) return content as Settings;
  throw new Error("the file must hold settings by name, such as port: 8300");
}
