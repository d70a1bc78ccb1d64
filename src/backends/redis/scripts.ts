import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

export interface Script {
  source: string;
  sha: string;
}

/** Replaces each `--#include NAME` with scripts/parts/NAME.lua, the first time that it is named. */
function expand(path: string, included: Set<string>): string {
  const text = readFileSync(new URL(`./scripts/${path}.lua`, import.meta.url), "utf8");
  return text.replace(/^--#include (\w+)/gm, (_line, part: string) =>
    included.has(part) ? "" : expand(`parts/${part}`, included.add(part)),
  );
}

function load(name: string): Script {
  const source = expand(name, new Set());
  return { source, sha: createHash("sha1").update(source).digest("hex") };
}

export const scripts = {
  put: load("put"),
  reserve: load("reserve"),
  settle: load("settle"),
  counts: load("counts"),
  peek: load("peek"),
  sweep: load("sweep"),
  forget: load("forget"),
  pause: load("pause"),
  job: load("job"),
  list: load("list"),
  check: load("check"),
};
