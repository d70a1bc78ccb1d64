import { type Db, putBytes, table } from "./layout.ts";
import { type JobRecord, mostRecordBytes, readRecord, writeRecord } from "./record.ts";
import { MOST_NUMBER_BYTES, TupleReader, writerFor } from "./tuple.ts";

const SHEET_SIZE = 16;
/** Bounds the memory of a call whose jobs lie far apart. */
const MOST_SHEETS = 64;
const NOTHING = Buffer.alloc(0);

/** Where a job that hasn't changed lies in its sheet's bytes. */
class Span {
  constructor(
    readonly start: number,
    readonly end: number,
  ) {}
}

/** The jobs whose sequence numbers run from `base`. Each is stored as its distance from there, and its record. */
interface Sheet {
  base: number;
  stored: Buffer;
  jobs: (JobRecord | Span | undefined)[];
  changed: boolean;
}

/**
 * A queue's job records. Jobs that are put together are mostly reserved and removed together too, so storing them in
 * sheets, and holding back the sheets in use, makes one read and one write of many.
 */
export class Jobs {
  readonly #sheets = new Map<number, Sheet>();
  #last: Sheet | undefined;

  constructor(
    private readonly db: Db,
    private readonly queue: string,
  ) {}

  read(seq: number): JobRecord | undefined {
    const { base, stored, jobs } = this.#sheetOf(seq);
    const job = jobs[seq - base];
    return job instanceof Span ? readRecord(seq, new TupleReader(stored, job.start)) : job;
  }

  /** Without a record, removes the job. */
  write(seq: number, job: JobRecord | undefined): void {
    const sheet = this.#sheetOf(seq);
    sheet.jobs[seq - sheet.base] = job;
    sheet.changed = true;
  }

  flush(): void {
    for (const sheet of this.#sheets.values()) if (sheet.changed) this.#save(sheet);
    this.#sheets.clear();
    this.#last = undefined;
  }

  #sheetOf(seq: number): Sheet {
    const base = Math.floor(seq / SHEET_SIZE) * SHEET_SIZE;
    if (this.#last?.base !== base) this.#last = this.#sheets.get(base) ?? this.#load(base);
    return this.#last;
  }

  #load(base: number): Sheet {
    if (this.#sheets.size === MOST_SHEETS) this.flush();
    const stored = this.db.getBinary([this.queue, table.jobs, base]) ?? NOTHING;
    const sheet: Sheet = { base, stored, jobs: new Array(SHEET_SIZE), changed: false };
    for (const reader = new TupleReader(stored); reader.at < stored.length; ) {
      sheet.jobs[reader.number()] = new Span(reader.skip(), reader.at);
    }
    this.#sheets.set(base, sheet);
    return sheet;
  }

  #save({ base, stored, jobs }: Sheet): void {
    let bytes = stored.length;
    for (const job of jobs) if (job && !(job instanceof Span)) bytes += MOST_NUMBER_BYTES + mostRecordBytes(job);
    const writer = writerFor(bytes);
    for (let place = 0; place < SHEET_SIZE; place++) {
      const job = jobs[place];
      if (!job) continue;
      writer.number(place);
      const start = writer.open();
      if (job instanceof Span) writer.copy(stored, job.start, job.end);
      else writeRecord(job, writer);
      writer.close(start);
    }
    const key = [this.queue, table.jobs, base];
    if (writer.at === 0) this.db.remove(key);
    else putBytes(this.db, key, writer.written());
  }
}
