import type { Header } from "./header.ts";
import { type Db, table, under } from "./layout.ts";
import { type JobRecord, NO_SLOT } from "./record.ts";
import { SortedSet } from "./sorted-set.ts";

/** Where a line stands in the index. */
export type Place = [blocked: number, priority: number, turn: number];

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
  /** As last written. A line without ready jobs has none. */
  place: Place | undefined;
}

type PackedLine = [ready: number, readyWithSlot: number, slots: number, ...place: Place | []];

/** A queue's ready jobs, for the length of one call: a line for each key, and the index of the lines. */
export class Lines {
  readonly #loaded = new Map<string, Line>();
  readonly #changed = new Set<Line>();
  #lastServed: Line | undefined;

  constructor(
    private readonly db: Db,
    private readonly queue: string,
    private readonly header: Header,
    private readonly keyConcurrency: number,
  ) {}

  of(key: string): Line {
    let line = this.#loaded.get(key);
    if (line) return line;
    const packed = (this.db.get([this.queue, table.lines, key]) ?? [0, 0, 0]) as PackedLine;
    const [ready, readyWithSlot, slots] = packed;
    const place = ready > 0 ? (packed.slice(3) as Place) : undefined;
    const jobs = new SortedSet(this.db, [this.queue, table.ready, key]);
    line = { key, jobs, ready, readyWithSlot, slots, turn: place?.[2] ?? 0, place };
    this.#loaded.set(key, line);
    return line;
  }

  add(job: JobRecord): void {
    const line = this.#change(job.key);
    line.jobs.add(rankOf(job), job.seq);
    if (job.slot !== NO_SLOT) line.readyWithSlot++;
    if (line.ready++ > 0) return;
    this.#countLine(line, 1);
    this.sendToBack(job.key);
  }

  delete(job: JobRecord): void {
    const line = this.#change(job.key);
    line.jobs.delete(rankOf(job), job.seq);
    if (job.slot !== NO_SLOT) line.readyWithSlot--;
    if (--line.ready === 0) this.#countLine(line, -1);
  }

  countSlot(key: string, by: 1 | -1): void {
    this.#change(key).slots += by;
  }

  sendToBack(key: string): void {
    this.#change(key).turn = ++this.header.backTurn;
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
    // A queue without keys is one line, which needs no index to be found again.
    const only = this.header.lines === 1 ? this.#lastServed : undefined;
    if (only && this.canServe(only)) return [only];
    this.flush();
    const range = { ...under([this.queue, table.index, 0]), limit };
    const lines = Array.from(this.db.getRange(range), ({ value }) => this.of(value[0] as string));
    // One of them may have been placed under a higher keyConcurrency than today's.
    for (const line of lines) if (!this.canServe(line)) this.#changed.add(line);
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
    for (const line of this.#changed) this.#save(line);
    this.#changed.clear();
  }

  #change(key: string): Line {
    const line = this.of(key);
    this.#changed.add(line);
    return line;
  }

  #countLine(line: Line, by: 1 | -1): void {
    this.header.lines += by;
    if (line.key !== "") this.header.keys += by;
  }

  #save(line: Line): void {
    const { db, queue } = this;
    const head = line.ready > 0 ? line.jobs.first() : undefined;
    line.jobs.flush();
    const place: Place | undefined = head && [this.canServe(line) ? 0 : 1, head.score % WITHOUT_SLOT, line.turn];
    if (!place?.every((part, index) => part === line.place?.[index])) {
      if (line.place) db.remove([queue, table.index, ...line.place]);
      if (place) db.put([queue, table.index, ...place], [line.key]);
      line.place = place;
    }
    const key = [queue, table.lines, line.key];
    if (line.ready + line.slots === 0) db.remove(key);
    else db.put(key, [line.ready, line.readyWithSlot, line.slots, ...(place ?? [])]);
  }
}
