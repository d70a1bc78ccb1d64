import { readFileSync } from "node:fs";
import { ConfigError } from "../errors/problem.ts";

// Settings arrive as text: in files, flags and variables.

/** `place` names the setting that gave the file. */
export function readText(place: string, file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    throw new ConfigError(`${place}: can't read the file (${(error as Error).message}).`);
  }
}

/** An empty variable counts as unset, as it does where a compose file passes on one that nobody set. */
export function withoutEmpty(variables: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(variables).filter(([, value]) => value));
}

/** Reads text as a setting of that type. Text that is none is left as it is, for the schema to refuse. */
export function readAs(type: string | string[] | undefined, text: string): unknown {
  if (type?.includes("boolean") && /^(true|false|1|0)$/.test(text)) return text === "true" || text === "1";
  if ((type === "integer" || type === "number") && /^\d+(\.\d+)?$/.test(text)) return Number(text);
  return text;
}
