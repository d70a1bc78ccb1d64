import { now } from "../clock.ts";

// The gateway keeps no history, so the charts show what this page has seen.

const KEPT_SECONDS = 15 * 60;
const MAX_HISTORIES = 100;

export interface Sample {
  /** Seconds since the epoch. */
  at: number;
  /** Empty for a moment at which they could not be known, which the chart shows as a gap. */
  values: number[];
}

/** The one added to longest ago comes first. */
const histories = new Map<string, Sample[]>();

/** Adds a sample, and returns the history. With no queue named, it is that of all queues. */
export function record(chart: string, queue: string | undefined, values: number[]): Sample[] {
  const name = `${chart} ${queue ?? "*"}`;
  const at = now() / 1000;
  const kept = histories.get(name)?.filter((sample) => sample.at > at - KEPT_SECONDS && sample.at < at) ?? [];
  const samples = [...kept, { at, values }];
  histories.delete(name);
  histories.set(name, samples);
  if (histories.size > MAX_HISTORIES) histories.delete(histories.keys().next().value!);
  return samples;
}
