import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { until } from "./servers.ts";

/**
 * An endpoint for push, on loopback. `answer(request, response)` gives a status, or `[status, headers, body]`, or
 * nothing if it sees to the response itself. `requests` holds each one's `url`, `headers`, `bytes` and `body`.
 */
export async function startReceiver(answer = () => 204) {
  const receiver = { answer, requests: [], connections: 0, open: 0 };
  const server = createServer(async (incoming, response) => {
    const bytes = await buffer(incoming).catch(() => undefined);
    if (!bytes) return;
    const request = { url: incoming.url, headers: incoming.headers, bytes, body: bytes.toString(), at: Date.now() };
    receiver.requests.push(request);
    const [status, headers, body] = [await receiver.answer(request, response)].flat();
    if (status) response.writeHead(status, headers).end(body);
  });
  server.on("connection", (socket) => {
    receiver.connections++;
    receiver.open++;
    socket.on("close", () => receiver.open--);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  return Object.assign(receiver, {
    port,
    url: `http://127.0.0.1:${port}/hook`,
    /** Resolves with the requests once there are this many. */
    received: (count) => until(() => receiver.requests.length >= count && receiver.requests, `${count} pushes`),
    close() {
      server.closeAllConnections();
      return new Promise((resolve) => server.close(resolve));
    },
  });
}

/** A promise, with the function that resolves it as `open`. */
export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}
