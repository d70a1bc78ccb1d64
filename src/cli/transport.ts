import { buffer } from "node:stream/consumers";
import { neverSent, workerName } from "../client/sockets.ts";
import type { Transport } from "../client/transport.ts";

// Not undici: loading it and compiling its parser take longer than all the rest of a command.
export function transport(origin: string): Transport {
  const http = origin.startsWith("https:") ? import("node:https") : import("node:http");
  return {
    async send({ body, ...options }) {
      const { request } = await http;
      return new Promise((resolve, reject) => {
        request(origin, options, (answer) => {
          resolve({ status: answer.statusCode!, headers: answer.headers, bytes: () => buffer(answer), chunks: answer });
        })
          .on("error", (error) => reject(error.name === "AbortError" ? error.cause : error))
          .end(body);
      });
    },
    neverSent,
    workerName,
    defer: setImmediate,
  };
}
