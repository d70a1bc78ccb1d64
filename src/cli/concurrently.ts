/** Runs `task` on up to `limit` items at once. After a failure it starts no more, and rejects once the rest have ended. */
export async function forEachConcurrently<Item>(
  items: Item[],
  limit: number,
  task: (item: Item) => Promise<unknown>,
): Promise<void> {
  const waiting = items.values();
  const failures: unknown[] = [];
  async function takeItems(): Promise<void> {
    for (const item of waiting) {
      if (failures.length > 0) return;
      await task(item).catch((error) => failures.push(error));
    }
  }
  await Promise.all(Array.from({ length: limit }, takeItems));
  if (failures.length > 0) throw failures[0];
}
