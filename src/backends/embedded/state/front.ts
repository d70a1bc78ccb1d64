import { comparePositions, type IndexPosition, type Line, NOT_HELD } from "./line.ts";

/** Every move of a line goes through the front, so it is kept short. */
const FRONT_SIZE = 16;

export interface FrontEntry {
  key: string;
  position: IndexPosition;
}

/** The first lines of the index that aren't held back, in memory, so that a reserve seldom has to search for them. */
export class Front {
  #entries: FrontEntry[] = [];
  /** Whether the index has no others. */
  #isWhole = false;

  constructor(private readonly readIndex: (limit: number) => FrontEntry[]) {}

  firstKeys(limit: number): string[] {
    if (this.#entries.length < limit && !this.#isWhole) {
      const wanted = Math.max(limit, FRONT_SIZE);
      this.#entries = this.readIndex(wanted);
      this.#isWhole = this.#entries.length < wanted;
    }
    const keys = this.#entries.slice(0, limit).map(({ key }) => key);
    this.#shorten();
    return keys;
  }

  /** The line has a new position, or none. */
  move({ key, position }: Line): void {
    const entries = this.#entries;
    const from = entries.findIndex((other) => other.key === key);
    if (from >= 0) entries.splice(from, 1);
    if (position?.[0] !== NOT_HELD) return;
    const to = entries.findLastIndex((other) => comparePositions(other.position, position) < 0) + 1;
    // Behind the last that is known, it may be behind unknown ones too.
    if (to < entries.length || this.#isWhole) entries.splice(to, 0, { key, position });
    this.#shorten();
  }

  /** The index is empty, which spares the next reserve a search. */
  noteEmptyIndex(): void {
    this.#isWhole = true;
  }

  #shorten(): void {
    if (this.#entries.length <= FRONT_SIZE) return;
    this.#entries.length = FRONT_SIZE;
    this.#isWhole = false;
  }
}
