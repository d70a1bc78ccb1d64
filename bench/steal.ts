import { readFileSync } from "node:fs";

const TOLERATED_SHARE = 0.03;
const MAX_TRIES = 4;

/** Clock ticks of all cores: in all, and those that a hypervisor gave to other machines. Only Linux tells. */
function ticks(): { all: number; stolen: number } {
  if (process.platform !== "linux") return { all: 0, stolen: 0 };
  const kinds = readFileSync("/proc/stat", "utf8").split(/\s+/, 9).slice(1).map(Number);
  return { all: kinds.reduce((sum, count) => sum + count), stolen: kinds[7]! };
}

/** Measures again while the machine's host takes its cores away. The figure itself has no say in that. */
export async function undisturbed<Sample>(measure: () => Promise<Sample>): Promise<Sample> {
  for (let tries = 1; ; tries++) {
    const before = ticks();
    const sample = await measure();
    const after = ticks();
    if (tries === MAX_TRIES || after.stolen - before.stolen <= TOLERATED_SHARE * (after.all - before.all))
      return sample;
  }
}
