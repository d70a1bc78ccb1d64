import type { Upload } from "./bodies.ts";
import type { Argument } from "./connection.ts";
import type { Shard } from "./keys.ts";
import { pack } from "./message-pack.ts";
import type { Operation, Subject } from "./operation.ts";

/** Redis does nothing else during a call, so one that has this much is sent, and another begun. */
const ENOUGH_SIZE = 2000;
const ENOUGH_BYTES = 4 * 2 ** 20;
/** What any operation costs, in jobs. */
const BASE_SIZE = 4;

/** An operation that someone waits for. */
export interface Pending {
  /** Counts up in the order in which they were made. */
  number: number;
  shard: Shard;
  /** None for an operation on the store as a whole. */
  subject: Subject | undefined;
  operation: Operation<never>;
  resolve(answer: never): void;
  reject(error: unknown): void;
}

export interface Section {
  subject: Subject | undefined;
  members: Pending[];
}

/** The operations of one run of scripts/main.lua, in a section for each queue. */
export class Call {
  readonly uploads: Upload[] = [];
  readonly #ofQueues: Section[] = [];
  readonly #ofStore: Section = { subject: undefined, members: [] };
  readonly #latest = new Map<string, Section>();
  #size = 0;
  #bytes = 0;

  /** On a Cluster, all its operations are of this shard. */
  constructor(readonly shard: Shard) {}

  get hasEnough(): boolean {
    return this.#size >= ENOUGH_SIZE || this.#bytes >= ENOUGH_BYTES;
  }

  /** The store's comes last, so that it sees what the others wrote. */
  get sections(): Section[] {
    return this.#ofStore.members.length > 0 ? [...this.#ofQueues, this.#ofStore] : this.#ofQueues;
  }

  add(pending: Pending): void {
    const { size = 0, attached = [], uploads = [] } = pending.operation;
    this.#sectionOf(pending.subject).members.push(pending);
    this.#size += BASE_SIZE + size;
    for (const argument of attached) this.#bytes += typeof argument === "number" ? 0 : argument.length;
    for (const upload of uploads) {
      this.uploads.push(upload);
      this.#bytes += upload.body.length;
    }
  }

  /** The script's ARGV. */
  toArguments(deadline: number): Argument[] {
    const args: Argument[] = [""];
    const rules: unknown[] = [];
    const rulesPositions = new Map<string, number>();
    let needsRoom: true | undefined;

    const inputOf = ({ operation: { input, attached, uploads } }: Pending) => {
      if (input.needsRoom || input.asksForRoom) needsRoom = true;
      if (uploads?.length) input.uploads = uploads.map(({ key }) => key);
      if (attached) input.attachedAt = args.length + 1;
      for (const argument of attached ?? []) args.push(argument);
      return input;
    };
    const sections = this.sections.map(({ subject, members }) => {
      const operations = members.map(inputOf);
      if (!subject) return { operations };
      const { text, values } = subject.rules;
      if (!rulesPositions.has(text)) rulesPositions.set(text, rules.push(values));
      return {
        shard: subject.place.shard.name,
        queue: subject.place.name,
        rules: rulesPositions.get(text),
        operations,
      };
    });
    args[0] = pack({ sections, rules, needsRoom, deadline });
    return args;
  }

  #sectionOf(subject: Subject | undefined): Section {
    if (!subject) return this.#ofStore;
    let section = this.#latest.get(subject.place.name);
    if (section?.subject !== subject) {
      section = { subject, members: [] };
      this.#ofQueues.push(section);
      this.#latest.set(subject.place.name, section);
    }
    return section;
  }
}
