import { BaseClient } from "./client.ts";
import type { ClientOptions } from "./requester.ts";
import type { Transport } from "./transport.ts";

export * from "./exports.ts";

declare const location: { origin: string } | undefined;

export class Client extends BaseClient {
  constructor(options: ClientOptions = {}) {
    super({ ...options, url: options.url ?? location!.origin }, connect);
  }
}

function connect(origin: string): Transport {
  return {
    async send({ path, ...request }) {
      const response = await fetch(origin + path, request);
      return {
        status: response.status,
        headers: Object.fromEntries(response.headers),
        bytes: async () => new Uint8Array(await response.arrayBuffer()),
        chunks: chunksOf(response),
      };
    },
    // Not a timer, which a hidden tab holds back for a second or more. Wrapped, since it refuses any `this`.
    defer: (flush) => queueMicrotask(flush),
  };
}

// Safari's streams are not iterable.
async function* chunksOf({ body }: Response): AsyncIterable<Uint8Array> {
  const reader = body!.getReader();
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
  } finally {
    await reader.cancel();
  }
}
