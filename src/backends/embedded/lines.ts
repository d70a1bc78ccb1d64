import type { Header } from "./header.ts";
import { type Db, table, under } from "./layout.ts";
import { type JobRecord, NO_SLOT } from "./record.ts";
import { SortedSet } from "./sorted-set.ts";

/** Where a line stands in the index. */
export type Place = [blocked: number, priority: number, turn: number];
const SERVABLE = 0;
const BLOCKED = 1;

/** Added to the priority of a job without a slot, which puts it behind all that hold one. */
const WITHOUT_SLOT = 2 ** 32;
const rankOf = (job: JobRecord): number => (job.slot === NO_SLOT ? WITHOUT_SLOT + job.priority : job.priority);

export interface Line {
  key: string;
  jobs: SortedSet;
  ready: number;
  readyWithSlot: number;
  slots: number;
  turn: number;
  /** As of the last `flush` or `servable`. A line without ready jobs has none. */
  place: Place | undefined;
  storedPlace: Place | undefined;
}

type PackedLine = [ready: number, readyWithSlot: number, slots: number, rank: number, seq: number, ...place: Place];
const EMPTY_LINE = [0, 0, 0];

/** A line's counts lie just before its jobs, so that a change to both rewrites one page. */
const COUNTS = 0;
const JOBS = 1;

/** How many places of the index are read at once, and kept in order in memory. */
const FRONT_SIZE = 16;

const compare = (a: Place, b: Place): number => a[0] - b[0] || a[1] - b[1] || a[2] - b[2];

/** A queue's ready jobs: a line for each key, and the index of the lines. */
export class Lines {
  readonly #loaded = new Map<string, Line>();
  readonly #unplaced: Line[] = [];
  readonly #unsaved = new Set<Line>();
  #lastServed: Line | undefined;
  /** The first lines that aren't blocked. While it lasts, they take turns without a change to the stored index. */
  #front: { key: string; place: Place }[] = [];
  #frontIsWhole: boolean;

  constructor(
    private readonly db: Db,
    private readonly queue: string,
    private readonly header: Header,
    private readonly keyConcurrency: number,
  ) {
    this.#frontIsWhole = header.lines === 0;
  }

  of(key: string): Line {
    let line = this.#loaded.get(key);
    if (line) return line;
    const packed = (this.db.get([this.queue, table.lines, key, COUNTS]) ?? EMPTY_LINE) as PackedLine;
    const [ready, readyWithSlot, slots, score, seq] = packed;
    const place = ready > 0 ? (packed.slice(5) as Place) : undefined;
    const jobs = new SortedSet(this.db, [this.queue, table.lines, key, JOBS]).startsWith(place && { score, seq });
    line = { key, jobs, ready, readyWithSlot, slots, turn: place?.[2] ?? 0, place, storedPlace: place };
    this.#loaded.set(key, line);
    return line;
  }

  add(job: JobRecord): void {
    const line = this.#change(job.key);
    line.jobs.add(rankOf(job), job.seq);
    if (job.slot !== NO_SLOT) line.readyWithSlot++;
    if (line.ready++ > 0) return;
    this.#countLine(line, 1);
    line.turn = ++this.header.backTurn;
  }

  delete(job: JobRecord): void {
    const line = this.#change(job.key);
    line.jobs.delete(rankOf(job), job.seq);
    if (job.slot !== NO_SLOT) line.readyWithSlot--;
    if (--line.ready > 0) return;
    this.#countLine(line, -1);
    line.jobs.startsWith(undefined);
  }

  countSlot(key: string, by: 1 | -1): void {
    this.#change(key).slots += by;
  }

  sendToBack(key: string): void {
    // A line that is alone is there already, and keeping its turn spares the index a change.
    if (this.header.lines > 1) this.#change(key).turn = ++this.header.backTurn;
  }

  sendToFront(key: string): void {
    this.#change(key).turn = --this.header.frontTurn;
  }

  canServe(line: Line): boolean {
    const full = this.keyConcurrency > 0 && line.slots >= this.keyConcurrency;
    return full ? line.readyWithSlot > 0 : line.ready > 0;
  }

  /** The first `limit` lines that aren't blocked. */
  servable(limit: number): Line[] {
    if (this.header.lines === 0) return [];
    const only = this.#only();
    if (only && this.canServe(only)) return [only];
    this.#placeChanged();
    if (this.#front.length < limit && !this.#frontIsWhole) this.#readFront(Math.max(limit, FRONT_SIZE));
    const lines = this.#front.slice(0, limit).map(({ key }) => this.of(key));
    this.#trimFront();
    // One of them may have been placed under a higher keyConcurrency than today's.
    for (const line of lines) if (!this.canServe(line)) this.#change(line.key);
    this.#lastServed = lines[0];
    return lines;
  }

  /** The lines behind `place`, blocked ones too. They must not change while this is read. */
  *after(place: Place | [] = []): Generator<Line> {
    this.flush();
    const prefix = [this.queue, table.index];
    const range = { ...under(prefix), start: [...prefix, ...place], exclusiveStart: true };
    for (const { value } of this.db.getRange(range)) yield this.of(value[0] as string);
  }

  flush(): void {
    this.#placeChanged();
    for (const line of this.#unsaved) this.#save(line);
    this.#unsaved.clear();
  }

  /** A line that is alone needs no index to be found. */
  #only(): Line | undefined {
    if (this.header.lines > 1) return undefined;
    return this.header.keys === 0 ? this.of("") : this.#lastServed;
  }

  #change(key: string): Line {
    const line = this.of(key);
    if (this.#unplaced.at(-1) !== line) this.#unplaced.push(line);
    return line;
  }

  #countLine(line: Line, by: 1 | -1): void {
    this.header.lines += by;
    if (line.key !== "") this.header.keys += by;
  }

  #placeChanged(): void {
    for (const line of this.#unplaced) {
      const head = line.ready > 0 ? line.jobs.first() : undefined;
      line.place = head && [this.canServe(line) ? SERVABLE : BLOCKED, head.score % WITHOUT_SLOT, line.turn];
      this.#moveInFront(line);
      this.#unsaved.add(line);
    }
    this.#unplaced.length = 0;
  }

  #moveInFront({ key, place }: Line): void {
    const front = this.#front;
    const from = front.findIndex((other) => other.key === key);
    if (from >= 0) front.splice(from, 1);
    if (place?.[0] !== SERVABLE) return;
    const to = front.findLastIndex((other) => compare(other.place, place) < 0) + 1;
    // Behind the last that is known, it may be behind unknown ones too.
    if (to < front.length || this.#frontIsWhole) front.splice(to, 0, { key, place });
    this.#trimFront();
  }

  #readFront(limit: number): void {
    this.flush();
    const range = this.db.getRange({ ...under([this.queue, table.index, SERVABLE]), limit });
    this.#front = Array.from(range, ({ key, value }) => ({ key: value[0] as string, place: key.slice(2) }));
    this.#frontIsWhole = this.#front.length < limit;
  }

  /** Every move of a line goes through the front, so it is kept short. */
  #trimFront(): void {
    if (this.#front.length <= FRONT_SIZE) return;
    this.#front.length = FRONT_SIZE;
    this.#frontIsWhole = false;
  }

  #save(line: Line): void {
    const { db, queue } = this;
    const { place, storedPlace } = line;
    line.jobs.flush();
    if (!place || !storedPlace || compare(place, storedPlace) !== 0) {
      if (storedPlace) db.remove([queue, table.index, ...storedPlace]);
      if (place) db.put([queue, table.index, ...place], [line.key]);
      line.storedPlace = place;
    }
    const key = [queue, table.lines, line.key, COUNTS];
    const counts = [line.ready, line.readyWithSlot, line.slots];
    const head = place && line.jobs.first();
    if (line.ready + line.slots === 0) db.remove(key);
    else db.put(key, head ? [...counts, head.score, head.seq, ...place] : counts);
  }
}
