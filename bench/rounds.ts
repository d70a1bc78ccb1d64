import { undisturbed } from "./steal.ts";

export interface Rounds {
  rounds: number;
  seconds: number;
  /** As long as a round by default. */
  warmUpSeconds?: number;
}

/** For loads whose code V8 is still compiling after the usual warm-up. */
export function withLongWarmUp({ rounds, seconds, warmUpSeconds = seconds }: Rounds, times: number): Rounds {
  return { rounds, seconds, warmUpSeconds: times * warmUpSeconds };
}

/** For an idle gateway. Some time after its start it is busy once for a tenth of a second, which would decide a short round. */
export function withLongRounds({ rounds, seconds, warmUpSeconds = seconds }: Rounds): Rounds {
  return { rounds, seconds: Math.max(seconds, 10), warmUpSeconds };
}

/** Measures for this long. */
export type Contender<Sample = number> = (seconds: number) => Promise<Sample>;

/**
 * Gives each contender's sample of every round, after a warm-up. Contenders take turns, and every other round runs
 * backwards, so that neither a drift nor a neighbour's aftermath always falls on the same. An absent contender has no
 * samples.
 *
 * A long warm-up is in rounds too: V8 compiles much again after a load's first few ends, and after a long rest.
 */
export async function interleave<Name extends string, Sample>(
  { rounds, seconds, warmUpSeconds = seconds }: Rounds,
  contenders: Record<Name, Contender<Sample> | undefined>,
): Promise<Record<Name, Sample[]>> {
  const names = Object.keys(contenders) as Name[];
  const samples = Object.fromEntries(names.map((name) => [name, [] as Sample[]])) as Record<Name, Sample[]>;
  const warmUpRounds = warmUpSeconds > seconds ? Math.ceil(warmUpSeconds / seconds) : 1;
  for (let round = -warmUpRounds; round < rounds; round++, names.reverse()) {
    for (const name of names) {
      const measure = contenders[name];
      try {
        if (round < 0) await measure?.(Math.min(seconds, warmUpSeconds));
        else if (measure) samples[name].push(await undisturbed(() => measure(seconds)));
      } catch (cause) {
        throw new Error(`Measuring ${name} failed`, { cause });
      }
    }
  }
  return samples;
}
