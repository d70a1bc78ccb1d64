export interface Timed {
  dueAt: number;
  /** Its place in the heap. */
  index: number;
}

/** A binary heap by `dueAt`, from which any entry can be removed in O(log n). */
export class Deadlines<T extends Timed> {
  readonly #heap: T[] = [];

  get soonest(): T | undefined {
    return this.#heap[0];
  }

  add(entry: T): void {
    entry.index = this.#heap.push(entry) - 1;
    this.reorder(entry);
  }

  remove(entry: T): void {
    const last = this.#heap.pop()!;
    if (last === entry) return;
    this.#place(last, entry.index);
    this.reorder(last);
  }

  /** Moves an entry whose `dueAt` has changed. */
  reorder(entry: T): void {
    const heap = this.#heap;
    while (entry.index > 0) {
      const parent = heap[(entry.index - 1) >> 1]!;
      if (parent.dueAt <= entry.dueAt) break;
      this.#swap(entry, parent);
    }
    for (let left = entry.index * 2 + 1; left < heap.length; left = entry.index * 2 + 1) {
      const child = left + 1 < heap.length && heap[left + 1]!.dueAt < heap[left]!.dueAt ? heap[left + 1]! : heap[left]!;
      if (child.dueAt >= entry.dueAt) break;
      this.#swap(entry, child);
    }
  }

  #swap(one: T, other: T): void {
    const { index } = one;
    this.#place(one, other.index);
    this.#place(other, index);
  }

  #place(entry: T, index: number): void {
    this.#heap[index] = entry;
    entry.index = index;
  }
}
