import { isIP } from "node:net";
import type { RedisOptions } from "ioredis";
import { ConfigError } from "../../errors/problem.ts";
import type { BackendOptions } from "../backend.ts";
import type { Argument } from "./command.ts";
import { Connection, type ConnectionOptions, type Send } from "./connection.ts";
import { type Info, objection, readInfo } from "./info.ts";
import { type Script, scripts } from "./scripts.ts";
import type { Address, Target } from "./url.ts";

export interface ServerOptions extends BackendOptions {
  prefix: string;
  target: Target;
  /** A connection came up or went down, or a slot has another owner. */
  changed(): void;
  message(channel: string): void;
}

function redisOptions({ target, tls, connectTimeoutMs }: ServerOptions, address: Address): RedisOptions {
  const { username, password, sentinelUsername, sentinelPassword } = target;
  const secure = target.secure || tls !== undefined;
  const login = { username, password };
  if (target.mode !== "sentinel") {
    const servername = isIP(address.host) ? undefined : address.host;
    return { ...login, ...address, tls: secure ? { ...tls, servername } : undefined };
  }
  return {
    ...login,
    name: target.primary,
    sentinels: target.addresses,
    sentinelUsername,
    sentinelPassword,
    tls,
    sentinelTLS: tls,
    enableTLSForSentinelMode: secure,
    // A frozen primary closes no socket, so only the Sentinels can say that it has been replaced.
    failoverDetector: true,
    sentinelReconnectStrategy: () => 500,
    sentinelRetryStrategy: () => null,
    sentinelCommandTimeout: Math.min(connectTimeoutMs, 1000),
  };
}

/** One Redis, or whichever the Sentinels name: a connection for commands and, once needed, one for messages. */
export class Server {
  readonly commands: Connection;
  #subscriber: Connection | undefined;
  /** How far its clock is ahead of `performance.now()`, at the least. */
  #clockLeadMs = 0;
  #lastWait: Promise<unknown> = Promise.resolve();
  #nextWait: { epoch: number; replicas: Promise<number> } | undefined;

  constructor(
    readonly address: Address,
    private readonly options: ServerOptions,
  ) {
    this.commands = this.#connect({
      prepare: (send) => this.#prepare(send),
      changed: () => {
        // Nothing is asked of an idle subscriber, so it would never notice by itself that the server froze.
        if (!this.commands.up && this.#subscriber?.up) this.#subscriber.drop(this.commands.error);
        options.changed();
      },
    });
  }

  get subscriber(): Connection {
    this.#subscriber ??= this.#connect({ changed: this.options.changed, message: this.options.message });
    return this.#subscriber;
  }

  run<T>(script: Script, keys: string[], args: Argument[]): Promise<T> {
    return this.commands.send("evalsha", [script.sha, keys.length, ...keys, ...args]).catch((error: Error) => {
      if (!error.message.startsWith("NOSCRIPT")) throw error;
      return this.commands.send("eval", [script.source, keys.length, ...keys, ...args]);
    }) as Promise<T>;
  }

  toldTime(now: number): void {
    this.#clockLeadMs = now - performance.now();
  }

  /** By the server's clock, shortly before a call that is sent now will be given up. */
  deadline(): number {
    return performance.now() + this.#clockLeadMs + 0.9 * this.options.timeoutMs;
  }

  /**
   * How many replicas hold all that was written so far. A WAIT holds up its connection, so those who ask while one is
   * under way share the next.
   */
  replicated(wanted: number): Promise<number> {
    const { epoch } = this.commands;
    if (this.#nextWait?.epoch !== epoch) {
      const replicas = this.#lastWait.then(() => {
        this.#nextWait = undefined;
        // A new socket has written nothing, so every replica would count.
        if (this.commands.epoch !== epoch) throw new Error("the connection was closed");
        return this.commands.send("wait", [wanted, Math.ceil(this.options.timeoutMs / 4)]) as Promise<number>;
      });
      this.#nextWait = { epoch, replicas };
      this.#lastWait = replicas.catch(() => {});
    }
    return this.#nextWait.replicas;
  }

  /** Also notices a setting that was changed for the worse since connecting. */
  async info(): Promise<Info> {
    const info = await readInfo((name) => this.commands.send(name));
    const error = objection(info, this.options.target.mode);
    if (!error) return info;
    this.commands.drop(error);
    throw error;
  }

  close(): void {
    this.commands.close();
    this.#subscriber?.close();
  }

  #connect(handlers: Pick<ConnectionOptions, "prepare" | "changed" | "message">): Connection {
    const { connectTimeoutMs, timeoutMs, gatewayId } = this.options;
    return new Connection({
      redis: redisOptions(this.options, this.address),
      name: `jobgate-${gatewayId}`,
      connectTimeoutMs,
      timeoutMs,
      ...handlers,
    });
  }

  async #prepare(send: Send): Promise<void> {
    const { target, prefix } = this.options;
    const error = objection(await readInfo(send), target.mode);
    if (error) throw error;
    // Left to ioredis, a refused SELECT would go on with database 0.
    if (target.db > 0) await send("select", [target.db]);
    const refused = (await send("eval", [scripts.check.source, 0, `${prefix}{0}queue`])) as Buffer[];
    if (refused.length > 0) {
      throw new ConfigError(`this Redis user may not run ${refused.join(", ")} on ${prefix}*: widen its ACL rule`);
    }
    const [seconds, microseconds] = (await send("time")) as Buffer[];
    this.toldTime(Number(seconds) * 1000 + Number(microseconds) / 1000);
  }
}
