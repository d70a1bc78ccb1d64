import type { JobEvent } from "../http/types.ts";
import type { Link } from "./link.ts";
import { sleep } from "./signals.ts";
import type { Incoming } from "./transport.ts";

const RECONNECT_MS = 500;

/** Reconnects when the stream breaks, after which the current state comes again. */
export async function* follow(link: Link, path: string, signal?: AbortSignal): AsyncGenerator<JobEvent, void> {
  for (;;) {
    for await (const event of await link.retrying(() => link.open({ path, signal }, parse), "repeat", signal)) {
      yield event;
      if (event.event === "end") return;
    }
    await sleep(RECONNECT_MS, signal);
  }
}

/** Reads server-sent events as the gateway writes them: a name, then one line of data. Ends when the stream breaks. */
async function* parse({ chunks }: Incoming): AsyncGenerator<JobEvent, void> {
  const decoder = new TextDecoder();
  let rest = "";
  try {
    for await (const chunk of chunks) {
      const blocks = (rest + decoder.decode(chunk, { stream: true })).split("\n\n");
      rest = blocks.pop()!;
      for (const block of blocks) {
        // Without `s`, a `.` would stop at the Unicode line separators that JSON leaves unescaped.
        const match = /event: (\w+)\ndata: (.+)/s.exec(block);
        if (match) yield { event: match[1], data: JSON.parse(match[2]!) } as JobEvent;
      }
    }
  } catch {
    // The caller reconnects, and hears of a lasting failure then.
  }
}
