import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";

export interface Script {
  source: string;
  sha: string;
}

/**
 * Replaces each `--#include NAME` with scripts/parts/NAME.lua, the first time that it is named.
 *
 * What follows a part goes into a function of its own, which `load` closes. For each variable that a function
 * captures, Lua searches a list of all those in the same scope; in one scope that takes a tenth of a short call.
 * The price is that the rest of a script can use at most 60 names from the parts before it.
 */
function expand(path: string, included: Set<string>): string {
  const text = readFileSync(new URL(`./scripts/${path}.lua`, import.meta.url), "utf8");
  return text.replace(/^--#include (\w+)/gm, (_line, part: string) =>
    included.has(part) ? "" : `${expand(`parts/${part}`, included.add(part))}return (function()`,
  );
}

function load(name: string): Script {
  const included = new Set<string>();
  const source = expand(name, included) + "end)()".repeat(included.size);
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
