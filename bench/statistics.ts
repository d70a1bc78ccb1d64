const sorted = (samples: readonly number[]) => samples.toSorted((a, b) => a - b);

export function median(samples: readonly number[]): number {
  const middle = (samples.length - 1) / 2;
  const values = sorted(samples);
  return (values[Math.floor(middle)]! + values[Math.ceil(middle)]!) / 2;
}

/** By nearest rank: the least sample that `percent` of them don't exceed. */
export function percentile(samples: readonly number[], percent: number): number {
  return sorted(samples)[Math.ceil((samples.length * percent) / 100) - 1]!;
}
