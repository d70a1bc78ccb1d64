import { Command, Redis, type RedisOptions, ReplyError } from "ioredis";
import { CallTimer } from "../call-timer.ts";

export type Argument = string | number | Buffer;
export type Send = (name: string, args?: Argument[]) => Promise<unknown>;

/** The connection was down, so the command never left. */
export class NotSent extends Error {}

export interface ConnectionOptions {
  redis: RedisOptions;
  /** As CLIENT LIST shows it. */
  name: string;
  connectTimeoutMs: number;
  timeoutMs: number;
  /** Runs on each new socket before anything else may. If it rejects, the socket is dropped. */
  prepare?(send: Send): Promise<void>;
  /** It came up, or went down, or failed to come up again. */
  changed(): void;
  message?(channel: string, text: string): void;
}

const RECONNECT_MS = 200;

/** One socket to Redis, renewed when it fails. Nothing is queued while it is down, and nothing is sent twice. */
export class Connection {
  up = false;
  /** Why it is down. */
  error = new Error("not connected yet");
  /** Whether its first attempt to connect is still under way. */
  isStarting = true;
  /** Tells one socket from the next. */
  epoch = 0;
  /** Resolves once the first attempt to connect has ended. */
  readonly started: Promise<void>;
  readonly #redis: Redis;
  /** Those of the commands that are unanswered, oldest first. */
  readonly #deadlines = new Set<{ at: number; timeoutMs: number }>();
  readonly #timer: CallTimer;
  #fault: Error | undefined;
  #retry: NodeJS.Timeout | undefined;
  #dropped = false;
  #closed = false;

  constructor(private readonly options: ConnectionOptions) {
    // Replies come in order, so a server that misses one deadline would miss all that follow.
    this.#timer = new CallTimer(
      options.timeoutMs,
      () => this.#oldest()?.at,
      () => this.drop(new Error(`no answer within ${this.#oldest()!.timeoutMs / 1000} s`)),
    );
    this.#redis = new Redis({
      ...options.redis,
      lazyConnect: true,
      retryStrategy: null,
      enableOfflineQueue: false,
      autoResendUnfulfilledCommands: false,
      autoResubscribe: false,
      enableReadyCheck: false,
      disableClientInfo: true,
      connectTimeout: options.connectTimeoutMs,
      disconnectTimeout: 0,
      keepAlive: 10_000,
    });
    this.#redis.on("error", (error) => {
      // ioredis also calls a Sentinel unreachable when it answers that it doesn't know the name.
      this.#fault ??= error.message.startsWith("All sentinels") ? new Error("no Sentinel names the primary") : error;
    });
    this.#redis.on("end", () => this.#ended());
    if (options.message) this.#redis.on("message", options.message);
    this.started = this.#connect();
  }

  /** Replies come as buffers. Rejects with `NotSent`, a `ReplyError`, or why the socket was lost after sending. */
  send(name: string, args: Argument[] = []): Promise<unknown> {
    if (!this.up || !this.#redis.stream.writable) return Promise.reject(new NotSent(this.error.message));
    return this.#send(name, args, this.options.timeoutMs);
  }

  /** Gives up on this socket, and on every command that waits on it. */
  drop(why: Error): void {
    this.#fault ??= why;
    if (this.up) this.#setDown(this.#fault);
    if (!this.#dropped && this.#redis.status !== "end") this.#redis.disconnect();
    this.#dropped = true;
  }

  close(): void {
    this.#closed = true;
    clearTimeout(this.#retry);
    this.#timer.stop();
    this.drop(new Error("the gateway is stopping"));
  }

  #send(name: string, args: Argument[], timeoutMs: number): Promise<unknown> {
    const { stream } = this.#redis;
    // The commands of one tick share a system call.
    if (stream.writableCorked === 0) {
      stream.cork();
      process.nextTick(() => stream.uncork());
    }
    const deadline = { at: this.#timer.start(timeoutMs - this.options.timeoutMs), timeoutMs };
    this.#deadlines.add(deadline);
    return (this.#redis.sendCommand(new Command(name, args)) as Promise<unknown>).then(
      (reply) => {
        this.#deadlines.delete(deadline);
        return reply;
      },
      (error) => {
        this.#deadlines.delete(deadline);
        throw error instanceof ReplyError && !this.#fault ? error : new Error(this.#fault?.message ?? error.message);
      },
    );
  }

  #oldest(): { at: number; timeoutMs: number } | undefined {
    return this.#deadlines.values().next().value;
  }

  async #connect(): Promise<void> {
    const epoch = ++this.epoch;
    this.#fault = undefined;
    this.#dropped = false;
    try {
      await this.#redis.connect();
      const send: Send = (name, args = []) => this.#send(name, args, this.options.connectTimeoutMs);
      // With a name of its own to set, ioredis calls a socket ready that closed meanwhile, and never reconnects.
      await send("client", ["setname", this.options.name]).catch((error) => {
        if (!(error instanceof ReplyError)) throw error;
      });
      await this.options.prepare?.(send);
      if (this.#fault) throw this.#fault;
      this.up = true;
      this.isStarting = false;
      this.error = new Error("the connection was closed");
      this.options.changed();
    } catch (error) {
      if (epoch !== this.epoch) return;
      this.drop(error as Error);
      this.#setDown(this.#fault!);
    }
  }

  #ended(): void {
    if (this.up) this.#setDown(this.#fault ?? this.error);
    if (!this.#closed) this.#retry = setTimeout(() => this.#connect(), RECONNECT_MS);
  }

  #setDown(error: Error): void {
    this.up = false;
    this.isStarting = false;
    this.error = error;
    if (!this.#closed) this.options.changed();
  }
}
