import type { Report, Rules } from "../backend.ts";
import { WireError } from "../wire/connection.ts";
import { HoldTable } from "../wire/hold-table.ts";
import { Notes } from "../wire/notes.ts";
import { receiptOf } from "../wire/receipts.ts";
import { type Client, expected } from "./client.ts";
import { secondsOf } from "./protocol.ts";
import type { JobStats } from "./stats.ts";

/** A queue, as the gateway asked for it. */
export interface Tube {
  name: string;
  rules: Rules;
  report: Report;
}

/** A job that one of the gateway's connections has reserved. Its times are those of `performance.now()`. */
export interface Hold {
  readonly id: string;
  readonly connection: Client;
  readonly stats: JobStats;
  readonly attempts: number;
  readonly receipt: string;
  /** The server's clock for the job started no sooner than this. */
  renewedAt: number;
  /** Set once a worker has the job. */
  lease: { tube: Tube; lengthMs: number; until: number } | undefined;
  /** Set once the command that ends it is on its way. It never rejects. */
  ending: Promise<unknown> | undefined;
}

/** What a receipt proves: which reservation of which job, in which run of the server. */
export const proofFor = (run: string, id: string, stats: JobStats): string => `${run}.${id}.${stats.reserves}`;

/** The server's count of reserves goes on after a kick, so each kick adds an allowance. */
export const allowanceOf = ({ maxAttempts }: Rules, { kicks }: JobStats): number =>
  maxAttempts > 0 ? maxAttempts * (kicks + 1) : Infinity;

export const isLastAttempt = ({ attempts, stats }: Hold, { rules }: Tube): boolean =>
  attempts >= allowanceOf(rules, stats);

/** How long the server is taken to be full after it last said so. */
const FULL_MS = 10_000;
const NOTED_JOBS = 50_000;

const ignore = () => {};

/**
 * Every change to a job that the gateway holds. The gateway's clock decides when a reservation ends, so it can have
 * any length: the server's clock is restarted at half time, and the job is released when the worker's time is up.
 *
 * A method that sends a command resolves with whether the connection still held the job.
 */
export class Holds {
  readonly table = new HoldTable<Hold>((hold) => this.#attend(hold));
  /** How many of a job's reserves reached no worker. */
  readonly #undelivered = new Notes<number>(NOTED_JOBS);
  /** The reserve that a job's worker ended itself. The server's counters can't tell that from running out. */
  readonly #surrendered = new Notes<number>(NOTED_JOBS);
  #fullUntil = 0;

  constructor(private readonly gatewayId: string) {}

  /** A server that can't log a burial or a delay has already let go of the job, and no command reaches it again. */
  get mayStrand(): boolean {
    return performance.now() < this.#fullUntil;
  }

  noteFull(): void {
    this.#fullUntil = performance.now() + FULL_MS;
  }

  add(connection: Client, id: string, stats: JobStats, renewedAt: number): Hold {
    const receipt = receiptOf(this.gatewayId, proofFor(connection.run, id, stats));
    const attempts = this.attemptsOf(id, stats);
    const hold = { id, connection, stats, attempts, receipt, renewedAt, lease: undefined, ending: undefined };
    this.table.add(hold, dueAt(hold) - performance.now());
    return hold;
  }

  attemptsOf(id: string, stats: JobStats): number {
    return stats.reserves - (this.#undelivered.get(id) ?? 0);
  }

  wasSurrendered(id: string, stats: JobStats): boolean {
    return this.#surrendered.get(id) === stats.reserves;
  }

  /** Whether a command for this hold would reach its own reservation. One whose time is up is ended here. */
  isLive(hold: Hold): boolean {
    if (hold.ending || this.table.get(hold.id) !== hold) return false;
    const now = performance.now();
    if (now < hold.renewedAt + hold.stats.ttrMs && now < (hold.lease?.until ?? Infinity)) return true;
    this.#timeOut(hold).catch(ignore);
    return false;
  }

  lease(hold: Hold, tube: Tube, lengthMs: number): void {
    hold.lease = { tube, lengthMs, until: performance.now() + lengthMs };
    this.#schedule(hold);
  }

  async renew(hold: Hold): Promise<boolean> {
    const sentAt = performance.now();
    const { word } = expected(await hold.connection.ask(`touch ${hold.id}`), "TOUCHED", "NOT_FOUND");
    if (word === "NOT_FOUND") {
      if (!hold.ending) this.table.remove(hold);
      return false;
    }
    hold.renewedAt = sentAt;
    this.#schedule(hold);
    return true;
  }

  delete(hold: Hold): Promise<boolean> {
    this.#undelivered.delete(hold.id);
    this.#surrendered.delete(hold.id);
    return this.#end(hold, `delete ${hold.id}`, "DELETED");
  }

  /** Buries the job instead if it is out of attempts. */
  release(hold: Hold, tube: Tube, priority = hold.stats.priority, delayMs = 0): Promise<boolean> {
    if (isLastAttempt(hold, tube)) return this.bury(hold, tube, priority);
    return this.#end(hold, `release ${hold.id} ${priority} ${secondsOf(delayMs)}`, "RELEASED");
  }

  async bury(hold: Hold, tube: Tube, priority = hold.stats.priority): Promise<boolean> {
    const buried = await this.#end(hold, `bury ${hold.id} ${priority}`, "BURIED");
    if (buried) tube.report("buried", 1);
    return buried;
  }

  /** Ends a receipt for good: a late delete is only for a worker whose time ran out. */
  surrender({ id, stats }: Hold): void {
    this.#surrendered.set(id, stats.reserves);
  }

  /** Leaves a reserve that reached no worker out of the job's attempts. */
  discount({ id, stats, attempts }: Hold): void {
    this.#undelivered.set(id, stats.reserves - attempts + 1);
  }

  unreserve(hold: Hold): Promise<boolean> {
    this.surrender(hold);
    this.discount(hold);
    return this.#end(hold, `release ${hold.id} ${hold.stats.priority} 0`, "RELEASED");
  }

  /** For a job that no caller knows of. If the connection fails instead, that gives the job back as well. */
  async giveBack(hold: Hold): Promise<void> {
    if (this.isLive(hold)) await this.unreserve(hold).catch(ignore);
  }

  /** Ids start again with each run of the server. */
  forgetRun(): void {
    this.#undelivered.clear();
    this.#surrendered.clear();
    this.#fullUntil = 0;
  }

  #end(hold: Hold, command: string, done: string): Promise<boolean> {
    const ended = hold.connection.ask(command).then(({ word }) => {
      this.table.remove(hold);
      if (word === "NOT_FOUND") return false;
      // A server that is out of memory buries what it can't release.
      if (word === done || word === "BURIED") return true;
      this.noteFull();
      throw new WireError(
        `it answered ${word}: if its binlog is full, the job is out of reach until it restarts`,
        true,
      );
    });
    hold.ending = ended.catch(ignore);
    return ended;
  }

  #timeOut(hold: Hold): Promise<boolean> {
    if (!hold.lease) return this.unreserve(hold);
    hold.lease.tube.report("timedOut", 1);
    return this.release(hold, hold.lease.tube);
  }

  #attend(hold: Hold): void {
    if (!this.isLive(hold)) return;
    // The worker's time may end before the server has answered.
    if (hold.lease) this.table.setDue(hold, hold.lease.until - performance.now());
    this.renew(hold).catch(ignore);
  }

  #schedule(hold: Hold): void {
    this.table.setDue(hold, dueAt(hold) - performance.now());
  }
}

function dueAt({ renewedAt, stats, lease }: Hold): number {
  return Math.min(renewedAt + stats.ttrMs / 2, lease?.until ?? Infinity);
}
