import { mkdir, writeFile } from "node:fs/promises";
import type { Profiler } from "node:inspector";
import { join } from "node:path";
import type { Http } from "./load/http.ts";

const listed = 30;
let profiles = 0;

/** Profiles a gateway's main thread until `close`, which writes a file for Chrome's DevTools and prints a summary. */
export async function startProfile(probe: Http, dir: string, name: string) {
  const file = join(dir, `${++profiles}-${name}.cpuprofile`);
  await mkdir(dir, { recursive: true });
  await probe.json(200, "GET", "/profile/start");
  return {
    async close() {
      const { profile } = await probe.json<Profiler.StopReturnType>(200, "GET", "/profile/stop").catch(() => ({
        profile: undefined,
      }));
      if (!profile) return console.error(`\n${file} is not written: its gateway was stopped or restarted.`);
      await writeFile(file, JSON.stringify(profile));
      console.error(`\n${file}, own time as a share of busy time:\n${costliest(profile).join("\n")}`);
    },
  };
}

export function costliest({ nodes }: Profiler.Profile): string[] {
  const hits = new Map<string, number>();
  let busy = 0;
  for (const { callFrame, hitCount = 0 } of nodes) {
    const { functionName, url, lineNumber } = callFrame;
    if (functionName === "(idle)") continue;
    const place = url && `${url.replace(/^.*\/(node_modules|dist)\//, "")}:${lineNumber + 1}`;
    const name = `${functionName || "(anonymous)"} ${place}`.trim();
    hits.set(name, (hits.get(name) ?? 0) + hitCount);
    busy += hitCount;
  }
  return [...hits]
    .sort(([, a], [, b]) => b - a)
    .slice(0, listed)
    .map(([name, count]) => `${((100 * count) / busy).toFixed(1).padStart(5)}% ${name}`);
}
