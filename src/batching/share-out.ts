/** Gives each caller in turn its share, for as long as the items last. */
export function shareOut<T>(items: T[], shares: number[]): T[][] {
  let end = 0;
  return shares.map((share) => {
    end += share;
    return items.slice(end - share, end);
  });
}
