export async function timeMs(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Runs `count` loops of `step` side by side for this long. */
export async function repeatFor(
  seconds: number,
  count: number,
  step: (loop: number) => Promise<unknown>,
): Promise<void> {
  const end = performance.now() + seconds * 1000;
  const repeat = async (_: unknown, loop: number) => {
    while (performance.now() < end) await step(loop);
  };
  await Promise.all(Array.from({ length: count }, repeat));
}

/** Takes one sample after another for this long, and at least one. */
export async function sampleFor(seconds: number, sample: () => Promise<number>): Promise<number[]> {
  const end = performance.now() + seconds * 1000;
  const samples: number[] = [];
  do samples.push(await sample());
  while (performance.now() < end);
  return samples;
}
