import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { basename } from "node:path";

const folder = new URL("./scripts/", import.meta.url);
const read = (path: string): string => readFileSync(new URL(path, folder), "utf8");

/**
 * Joins the Lua files into one script, and gives them the `require` that Redis lacks: by file name, with the file's
 * own scope. Redis keeps nothing between calls, so a call pays for defining only the files that it requires.
 */
function bundle(): string {
  const paths = ["parts/", "operations/", "store/"].flatMap((directory) =>
    readdirSync(new URL(directory, folder))
      .sort()
      .map((file) => directory + file),
  );
  const branches = paths.map((path) => `if name == "${basename(path, ".lua")}" then\n${read(path)}`);
  return `local loaded, define = {}, nil
local function require(name)
  local module = loaded[name]
  if not module then
    module = define(name)
    loaded[name] = module
  end
  return module
end
function define(name)
${branches.join("else")}end
end
${read("main.lua")}`;
}

const source = bundle();

export const mainScript = { source, sha: createHash("sha1").update(source).digest("hex") };
export const checkScript = read("check.lua");
