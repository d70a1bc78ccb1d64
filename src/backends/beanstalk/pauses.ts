import { Alarm } from "../wire/alarm.ts";
import { type Client, checkTube, expected } from "./client.ts";
import { secondsOf } from "./protocol.ts";

/** A pause vanishes with its tube, and an empty tube exists only while it is watched. So these are watched. */
export class Pauses {
  /** When each ends, by `performance.now()`. */
  readonly #ends = new Map<string, number>();
  readonly #alarm = new Alarm(() => this.#dropEnded());

  constructor(private readonly control: () => Client) {}

  async set(tube: string, forMs: number): Promise<void> {
    const seconds = secondsOf(forMs);
    const commands = [`watch ${checkTube(tube)}`, `pause-tube ${tube} ${seconds}`];
    if (seconds === 0) commands.push(`ignore ${tube}`);
    const client = this.control();
    this.#ends.delete(tube);
    expected((await client.send(commands))[1]!, "PAUSED");
    if (seconds === 0) return void this.#ends.delete(tube);
    const end = performance.now() + seconds * 1000;
    this.#ends.set(tube, end);
    this.#alarm.setBy(end);
  }

  /** On a new connection to the same run of the server. */
  async restore(client: Client): Promise<void> {
    const restoreOne = async ([tube, end]: [string, number]) => {
      const [, stats] = await Promise.all([client.ask(`watch ${tube}`), client.tubeStats(tube)]);
      // A tube that has never been paused is a new one. Any other has kept its pause, or was resumed on purpose.
      if (stats?.["cmd-pause-tube"] === 0) await client.ask(`pause-tube ${tube} ${secondsOf(end - performance.now())}`);
    };
    await Promise.all([...this.#ends].map(restoreOne));
  }

  clear(): void {
    this.#ends.clear();
    this.#alarm.clear();
  }

  #dropEnded(): void {
    for (const [tube, end] of this.#ends) {
      if (end > performance.now()) this.#alarm.setBy(end);
      else {
        this.#ends.delete(tube);
        // If the connection is gone, so is its watch.
        this.#unwatch(tube).catch(() => {});
      }
    }
  }

  async #unwatch(tube: string): Promise<void> {
    await this.control().ask(`ignore ${tube}`);
  }
}
