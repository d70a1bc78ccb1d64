import { setTimeout as sleep } from "node:timers/promises";
import { type Client, expected } from "./client.ts";
import { EMPTY_PUT, newOwnTube } from "./protocol.ts";
import type { Server } from "./server.ts";
import { type HeldJob, identify, noteLoss, take } from "./take.ts";

/** A block ends after this long, so that a server that has silently gone is noticed. */
const BLOCK_SECONDS = 30;
const RETRY_MS = 100;

interface Block {
  client: Client;
  /** The id of the job that was put to end it. */
  signal?: Promise<string | undefined>;
}

/**
 * Blocks in one reserve for a set of tubes, and stops looking at each tube that gives a job. Nothing else can be sent
 * on a blocked connection, so when the set changes the block is ended by a signal: an empty job in a tube of its own.
 */
export class Watcher {
  readonly #tubes = new Set<string>();
  readonly #signalTube = newOwnTube();
  #block: Block | undefined;
  /** The latest block, up to the handing over of its job. */
  #turn: Promise<void> | undefined;
  #running: Promise<void> | undefined;

  constructor(
    private readonly server: Server,
    private readonly found: (job: HeldJob) => void,
  ) {}

  has(tube: string): boolean {
    return this.#tubes.has(tube);
  }

  add(tube: string): void {
    if (this.#tubes.has(tube)) return;
    this.#tubes.add(tube);
    this.#interrupt();
    this.#running ??= this.#run();
  }

  remove(tube: string): void {
    if (this.#tubes.delete(tube)) this.#interrupt();
  }

  /** Removes a tube, and resolves once any job that it has already given has been handed over. */
  async recall(tube: string): Promise<void> {
    this.remove(tube);
    await this.#turn?.catch(() => {});
  }

  /** Resolves once it has nothing to look at, and has left no signal behind. */
  async finished(): Promise<void> {
    await this.#running;
  }

  async #run(): Promise<void> {
    while (this.#tubes.size > 0) {
      try {
        await this.server.pool.withWaiter(this.#signalTube, (client) => (this.#turn = this.#look(client)));
      } catch {
        // The backend's health tells callers of an outage. A watch outlasts it.
        await sleep(RETRY_MS, undefined, { ref: false });
      }
    }
    this.#running = undefined;
  }

  async #look(client: Client): Promise<void> {
    const job = await this.#wait(client);
    if (!job) return;
    this.#tubes.delete(job.hold.stats.tube);
    this.found(job);
  }

  async #wait(client: Client): Promise<HeldJob | undefined> {
    if (this.#tubes.size === 0) return undefined;
    const block: Block = { client };
    this.#block = block;
    const { holds, pool } = this.server;
    const tubes = [...this.#tubes];
    const [reply] = await client
      .reserve([...tubes, this.#signalTube], 1, BLOCK_SECONDS)
      .catch(noteLoss(holds, tubes, 1))
      .finally(() => (this.#block = undefined));
    const signalId = await block.signal;
    if (signalId) await client.ask(`delete ${signalId}`);
    if (expected(reply!, "RESERVED", "TIMED_OUT").word !== "RESERVED" || reply!.value === signalId) return undefined;

    const [job] = await identify(holds, client, [reply!]).catch(noteLoss(holds, tubes, 1));
    if (job?.hold.stats.tube === this.#signalTube) {
      // Left over from a connection that was cut.
      await holds.delete(job.hold);
      return undefined;
    }
    if (!job || !pool.isShortOfWaiters) return job;
    // This connection is needed for the next wait, so the job moves to one that can hold many.
    await holds.unreserve(job.hold);
    return (await take(holds, await pool.taker(), job.hold.stats.tube, 1))[0];
  }

  #interrupt(): void {
    const block = this.#block;
    if (!block || block.signal) return;
    block.client.hurry();
    block.signal = this.#sendSignal().catch(() => {
      // A server that is draining or full takes no signal.
      if (this.#block === block) block.client.close();
      return undefined;
    });
  }

  async #sendSignal(): Promise<string> {
    const [reply] = await this.server.control.using(this.#signalTube, [EMPTY_PUT], 1);
    return expected(reply!, "INSERTED").value;
  }
}
