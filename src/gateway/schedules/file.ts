import type { Logger } from "pino";
import type { NamedRecord } from "../../backends/store.ts";
import { ConfigError, isOutage, Problem } from "../../errors/problem.ts";
import type { FileSchedule } from "../../input/schedule.ts";
import { AFTER_FAILURE_MS } from "../intervals.ts";
import type { Mount } from "../mount.ts";
import { overwrite, remove } from "../records.ts";
import type { Router } from "../router.ts";
import { scheduleAddress } from "./schedule.ts";
import type { Schedules } from "./schedules.ts";

/** An empty record beside each of the file's schedules, so that these are found without reading all the others. */
const FILE_MARK = "fileSchedule";
const AT_ONCE = 200;

/** Keeps the stores' copies of the configuration file's schedules as the file says. */
export class FileSchedules {
  #entries: FileSchedule[] = [];
  /** Writings go one after another, so an older file never overwrites a newer one. */
  #lastWriting: Promise<void> = Promise.resolve();
  readonly #retries = new Map<Mount, NodeJS.Timeout>();
  #isClosed = false;

  constructor(
    private readonly router: Router,
    private readonly schedules: Schedules,
    private readonly log: Logger,
  ) {}

  /** Throws a `ConfigError` if one of them could not tick on its queue. */
  check(entries: FileSchedule[]): void {
    const seen = new Set<string>();
    for (const [index, { queue, name, ...settings }] of entries.entries()) {
      if (seen.has(`${queue} ${name}`)) throw new ConfigError(`schedules[${index}] repeats an earlier queue and name.`);
      seen.add(`${queue} ${name}`);
      try {
        this.schedules.check(this.router.queue(queue), name, settings);
      } catch (error) {
        throw error instanceof Problem ? new ConfigError(`schedules[${index}]: ${error.message}`) : error;
      }
    }
  }

  /** Resolves after a first try at each store. One that is down is tried again until it answers. */
  async apply(entries: FileSchedule[]): Promise<void> {
    this.#entries = entries;
    await Promise.all(this.router.stores.map((store) => this.#writeInTurn(store)));
  }

  close(): Promise<void> {
    this.#isClosed = true;
    for (const retry of this.#retries.values()) clearTimeout(retry);
    return this.#lastWriting;
  }

  #writeInTurn(store: Mount): Promise<void> {
    clearTimeout(this.#retries.get(store));
    this.#lastWriting = this.#lastWriting
      .then(() => this.#write(store))
      .catch((error) => {
        if (!isOutage(error)) {
          this.log.error({ err: error, backend: store.name }, "The file's schedules could not be stored");
        } else if (!this.#isClosed) {
          this.#retries.set(
            store,
            setTimeout(() => void this.#writeInTurn(store), AFTER_FAILURE_MS),
          );
        }
      });
    return this.#lastWriting;
  }

  async #write(store: Mount): Promise<void> {
    if (!store.health.up) throw store.health.unavailable();
    const { router } = this;
    // A store that is configured under two names holds the schedules of both.
    const entries = this.#entries.filter(({ queue }) => store.isSameAs(router.policies.homeOf(router.mountOf(queue))!));
    for (let first = 0; first < entries.length; first += AT_ONCE) {
      await Promise.all(entries.slice(first, first + AT_ONCE).map((entry) => this.#save(entry)));
    }
    const wanted = new Set(entries.map(({ queue, name }) => `${queue} ${name}`));
    for await (const marks of store.records(FILE_MARK)) {
      const gone = marks.filter(({ queue, name }) => !wanted.has(`${queue} ${name}`));
      await Promise.all(gone.map((mark) => this.#remove(store, mark)));
    }
  }

  async #save({ queue, name, ...settings }: FileSchedule): Promise<void> {
    const mark = overwrite({ queue, kind: FILE_MARK, name }, "");
    await this.schedules.save(this.router.queue(queue), name, settings, mark);
  }

  async #remove(store: Mount, mark: NamedRecord): Promise<void> {
    const { queue, name } = mark;
    const records = [remove(scheduleAddress(queue, name)), remove({ queue, kind: FILE_MARK, name })];
    await this.router.queueOn(store, queue).commit({ records });
    this.log.info({ queue, schedule: name }, "Removed a schedule that the file no longer has");
  }
}
