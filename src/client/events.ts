import { createParser, type EventSourceMessage } from "eventsource-parser";
import type { JobEvent } from "../http/types.ts";
import type { Requester } from "./requester.ts";
import { sleep } from "./signals.ts";
import type { Incoming } from "./transport.ts";

const RECONNECT_MS = 500;

/** Reconnects when the stream breaks, after which the current state comes again. */
export async function* follow(
  requester: Requester,
  path: string,
  signal?: AbortSignal,
): AsyncGenerator<JobEvent, void> {
  for (;;) {
    const events = await requester.retries.repeatable(() => requester.stream({ path, signal }, readEvents), signal);
    for await (const event of events) {
      yield event;
      if (event.event === "end") return;
    }
    await sleep(RECONNECT_MS, signal);
  }
}

/** Ends when the stream does, or breaks. */
async function* readEvents({ chunks }: Incoming): AsyncGenerator<JobEvent, void> {
  const decoder = new TextDecoder();
  const messages: EventSourceMessage[] = [];
  const parser = createParser({ onEvent: (message) => messages.push(message) });
  try {
    for await (const chunk of chunks) {
      parser.feed(decoder.decode(chunk, { stream: true }));
      for (const { event, data } of messages.splice(0)) yield { event, data: JSON.parse(data) } as JobEvent;
    }
  } catch {
    // The caller reconnects, and hears of a lasting failure then.
  }
}
