export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Takes one sample after another for this long, and at least one. */
export async function sampleFor(seconds: number, sample: () => Promise<number>): Promise<number[]> {
  const end = performance.now() + seconds * 1000;
  const samples: number[] = [];
  do samples.push(await sample());
  while (performance.now() < end);
  return samples;
}
