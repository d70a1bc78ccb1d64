/** A value for each of the most recently noted jobs, in bounded memory. */
export class Notes<Value> {
  #recent = new Map<string, Value>();
  #older = new Map<string, Value>();

  /** It keeps the last `atLeast` notes, and at most twice as many. */
  constructor(private readonly atLeast: number) {}

  get(id: string): Value | undefined {
    return this.#recent.get(id) ?? this.#older.get(id);
  }

  set(id: string, value: Value): void {
    if (this.#recent.size >= this.atLeast) [this.#older, this.#recent] = [this.#recent, new Map()];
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
