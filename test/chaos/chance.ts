import { createHash } from "node:crypto";

/** Seeded choices. Each name has a stream of its own, so one actor's pace doesn't change what another chooses. */
export class Chance {
  #state;

  constructor(readonly seed) {
    this.#state = (createHash("sha256").update(String(seed)).digest().readUInt32LE() % 2147483646) + 1;
  }

  of(name) {
    return new Chance(`${this.seed}/${name}`);
  }

  between(low, high) {
    this.#state = (this.#state * 48271) % 2147483647;
    return low + ((high - low) * this.#state) / 2147483647;
  }

  below(limit) {
    return Math.floor(this.between(0, limit));
  }

  oneIn(count) {
    return this.below(count) === 0;
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  shuffle(items) {
    const rest = [...items];
    return items.map(() => rest.splice(this.below(rest.length), 1)[0]);
  }
}
