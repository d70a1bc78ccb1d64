import type { Stop } from "../backend.ts";
import type { Connection } from "./connection.ts";
import type { Server } from "./server.ts";

/** A busy queue's waiters come and go all the time, so a subscription outlasts its last listener by this much. */
const LINGER_MS = 1000;

interface Channel {
  name: string;
  slot: number;
  listeners: Set<() => void>;
  /** The socket that SUBSCRIBE went to, and whether it has been answered. */
  via?: { subscriber: Connection; epoch: number; confirmed: boolean };
  linger?: NodeJS.Timeout;
}

/** Listens to channels on the servers that publish them, and calls listeners whenever a message may have been missed. */
export class Subscriptions {
  readonly #channels = new Map<string, Channel>();

  constructor(private readonly ownerOf: (slot: number) => Server | undefined) {}

  /** The first call comes once the channel is being listened to. */
  listen(name: string, slot: number, callback: () => void): Stop {
    const channel = this.#channels.get(name) ?? { name, slot, listeners: new Set() };
    this.#channels.set(name, channel);
    const listener = () => callback();
    channel.listeners.add(listener);
    clearTimeout(channel.linger);
    if (channel.via?.confirmed) queueMicrotask(() => channel.listeners.has(listener) && listener());
    else this.#subscribe(channel);

    return () => {
      if (!channel.listeners.delete(listener) || channel.listeners.size > 0) return;
      channel.linger = setTimeout(() => {
        this.#channels.delete(name);
        this.#unsubscribe(channel);
      }, LINGER_MS).unref();
    };
  }

  deliver(name: string): void {
    for (const listener of [...(this.#channels.get(name)?.listeners ?? [])]) listener();
  }

  /** A connection or a slot's owner has changed. */
  renew(): void {
    for (const channel of this.#channels.values()) this.#subscribe(channel);
  }

  #subscribe(channel: Channel): void {
    const server = this.ownerOf(channel.slot);
    // Waiting for both connections means that a listener which is called can act on it.
    if (!server?.commands.up || !server.subscriber.up) return;
    const { subscriber } = server;
    if (channel.via?.subscriber === subscriber && channel.via.epoch === subscriber.epoch) return;

    this.#unsubscribe(channel);
    const via = { subscriber, epoch: subscriber.epoch, confirmed: false };
    channel.via = via;
    subscriber.send("subscribe", [channel.name]).then(
      () => {
        via.confirmed = true;
        this.deliver(channel.name);
      },
      (error) => subscriber.epoch === via.epoch && subscriber.drop(error),
    );
  }

  #unsubscribe({ name, via }: Channel): void {
    // If this fails the socket is gone, and the subscription with it.
    if (via && via.epoch === via.subscriber.epoch) via.subscriber.send("unsubscribe", [name]).catch(() => {});
  }
}
