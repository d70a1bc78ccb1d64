import { Pool } from "undici";
import { BaseClient } from "./client.ts";
import { invalid } from "./error.ts";
import type { ClientOptions } from "./requester.ts";
import { neverSent, workerName } from "./sockets.ts";
import type { Transport } from "./transport.ts";

export * from "./exports.ts";

export class Client extends BaseClient {
  constructor(options: ClientOptions = {}) {
    super({ ...options, url: options.url ?? "http://127.0.0.1:8300" }, connect);
  }
}

function connect(origin: string): Transport {
  // The client sets each call's deadline, and a long poll or an event stream would outlast undici's own.
  const pool = new Pool(origin, { headersTimeout: 0, bodyTimeout: 0 });
  return {
    async send(request) {
      if (pool.closed) throw invalid("This client is closed.");
      const { statusCode, headers, body } = await pool.request(request);
      return { status: statusCode, headers, bytes: () => body.bytes(), chunks: body };
    },
    neverSent,
    workerName,
    defer: setImmediate,
    close: () => pool.close(),
  };
}
