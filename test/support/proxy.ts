import { once } from "node:events";
import { connect, createServer } from "node:net";

/** A TCP proxy to a loopback port, whose connections a test can cut or stall. It counts the bytes sent to the server. */
export async function startProxy(targetPort) {
  const stalled = { requests: false, replies: false };
  const directions = new Map();

  function forward(from, to, direction) {
    directions.set(from.setNoDelay(), direction);
    from.on("data", (bytes) => {
      if (direction === "requests") proxy.bytesSent += bytes.length;
      to.write(bytes);
    });
    from.on("error", () => {});
    from.on("close", () => {
      directions.delete(from);
      to.destroy();
    });
    if (stalled[direction]) from.pause();
  }

  const server = createServer((client) => {
    proxy.accepted++;
    const upstream = connect(targetPort, "127.0.0.1");
    forward(client, upstream, "requests");
    forward(upstream, client, "replies");
  }).listen(0, "127.0.0.1");
  await once(server, "listening");

  const proxy = {
    port: server.address().port,
    bytesSent: 0,
    accepted: 0,
    get connections() {
      return directions.size / 2;
    },
    cut() {
      for (const socket of directions.keys()) socket.destroy();
    },
    /** Holds back what flows one way, "requests" or "replies", or both. */
    stall(...ways) {
      for (const way of ways.length > 0 ? ways : Object.keys(stalled)) stalled[way] = true;
      for (const [socket, direction] of directions) if (stalled[direction]) socket.pause();
    },
    resume() {
      stalled.requests = stalled.replies = false;
      for (const socket of directions.keys()) socket.resume();
    },
    async close() {
      proxy.cut();
      await new Promise((resolve) => server.close(resolve));
    },
  };
  return proxy;
}
