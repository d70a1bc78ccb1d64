/** Few enough at a time to stay within a server's listen backlog. */
const waveSize = 100;

export async function inWaves<Made>(count: number, make: (index: number) => Promise<Made>): Promise<Made[]> {
  const made: Made[] = [];
  while (made.length < count) {
    const wave = Array.from({ length: Math.min(waveSize, count - made.length) }, (_, at) => make(made.length + at));
    made.push(...(await Promise.all(wave)));
  }
  return made;
}
