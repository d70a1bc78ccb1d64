const generationSize = 50_000;

/** A number for each of the most recently noted jobs, in bounded memory. */
export class Notes {
  #recent = new Map<string, number>();
  #older = new Map<string, number>();

  get(id: string): number | undefined {
    return this.#recent.get(id) ?? this.#older.get(id);
  }

  set(id: string, value: number): void {
    if (this.#recent.size >= generationSize) [this.#older, this.#recent] = [this.#recent, new Map()];
    this.#recent.set(id, value);
  }

  delete(id: string): void {
    this.#recent.delete(id);
    this.#older.delete(id);
  }

  clear(): void {
    this.#recent.clear();
    this.#older.clear();
  }
}
