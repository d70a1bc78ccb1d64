/** The `extras` or `notify` of a job that was put with `links`, with an id in the place of each distance. */
export function withIds(text: string | undefined, idAt: (distance: number) => string): string | undefined {
  return text?.replace(/"id":(-?\d+)/g, (_, distance) => `"id":"${idAt(Number(distance))}"`);
}
