import type { NewJob } from "../../backends/job.ts";
import { isRefusal } from "../../backends/refusals.ts";
import type { Change, NamedRecord, RecordAddress, RecordWrite } from "../../backends/store.ts";
import type { Mount } from "../mount.ts";
import type { CommitOptions, Queue } from "../queue.ts";
import { create, remove, splitIds, update, withIdsOf, written } from "../records.ts";
import type { Router } from "../router.ts";

export const MARKER = "marker";
/** A marker that a killed gateway left behind is looked at after this long. */
const CHECK_AFTER_MS = 30_000;

/** The first line of a marker's value. Each further line is an id. */
interface Heading {
  entry: RecordAddress;
  /** The entry's jobs in this queue know the jobs that they wait for, and those that wait for them. */
  isLinked?: boolean;
}

const headingOf = ({ value }: NamedRecord): Heading => JSON.parse(splitIds(value)[0]);

/**
 * How far an outbox entry has come in one target queue. On a store it is written in the same commit as each step, so
 * no step is taken twice: a relay that comes second is refused with `record_changed`.
 *
 * A relay opens the marker first, then checks that the entry still exists, and commits against the version that it
 * opened. Markers are removed only after their entry. So a relay that stalls, for however long, either finds the entry
 * gone or has its commit refused. No clock is involved.
 */
export class Marker {
  constructor(
    private readonly keeper: Queue,
    private record: NamedRecord,
  ) {}

  /** `keeper` is the target queue or, where that is on no store, the entry's own. */
  static creation(keeper: Queue, { queue, kind, name }: RecordAddress, target: string): RecordWrite {
    const address = { queue: keeper.name, kind: MARKER, name: `${queue} ${name} ${target}` };
    const heading: Heading = { entry: { queue, kind, name } };
    return create(address, JSON.stringify(heading), keeper.mount.now() + CHECK_AFTER_MS);
  }

  static async open(keeper: Queue, entry: RecordAddress, target: string): Promise<Marker> {
    for (;;) {
      const write = Marker.creation(keeper, entry, target);
      try {
        await keeper.commit({ records: [write] });
        return new Marker(keeper, written(write));
      } catch (error) {
        if (!isRefusal(error, "record_changed")) throw error;
      }
      const record = await keeper.mount.getRecord(write);
      if (record) return new Marker(keeper, record);
    }
  }

  /** The ids of the entry's jobs in this queue, once they are put. */
  get ids(): string[] | undefined {
    return splitIds(this.record.value)[1];
  }

  get isLinked(): boolean {
    return headingOf(this.record).isLinked === true;
  }

  async put(jobs: NewJob[], options: CommitOptions): Promise<string[]> {
    const write = update(this.record, { value: this.record.value });
    const stored = await this.keeper.commit({ records: [withIdsOf(jobs, write)], put: jobs }, options);
    const ids = stored.map(({ id }) => id);
    this.record = { ...written(write), value: [this.record.value, ...ids].join("\n") };
    return ids;
  }

  /** For a queue that is on no store, after its put. */
  notePut(ids: string[]): Promise<void> {
    return this.#write(headingOf(this.record), ids, []);
  }

  link(changes: Change[]): Promise<void> {
    return this.#write({ ...headingOf(this.record), isLinked: true }, this.ids!, changes);
  }

  get removal(): RecordWrite {
    return remove({ ...this.record, version: undefined });
  }

  async remove(): Promise<void> {
    await this.keeper.commit({ records: [this.removal] });
  }

  async #write(heading: Heading, ids: string[], changes: Change[]): Promise<void> {
    const write = update(this.record, { value: [JSON.stringify(heading), ...ids].join("\n") });
    await this.keeper.commit({ records: [write], changes });
    this.record = written(write);
  }
}

/** Backends may have been renamed since a marker was written, so its entry is looked for in every store. */
export async function checkMarker(router: Router, record: NamedRecord, mount: Mount): Promise<void> {
  const { entry } = headingOf(record);
  const mayExist = await Promise.all(router.stores.map((store) => store.getRecord(entry).catch(() => true)));
  const write = mayExist.some(Boolean) ? update(record, { dueAt: mount.now() + CHECK_AFTER_MS }) : remove(record);
  await router.queueOn(mount, record.queue).commit({ records: [write] });
}
