import { once } from "node:events";
import { createServer } from "node:net";
import { fileURLToPath } from "node:url";
import { Session } from "./kestrel-session.ts";
import { Store } from "./kestrel-store.ts";
import { freePort, startServer } from "./servers.ts";

const urlOf = (port) => `kestrel://127.0.0.1:${port}`;

/**
 * A server of Kestrel's memcache protocol, in this process. Its items outlive `stop` and `start`.
 *
 * Options, which may be changed while it runs: `blocks: false` answers `/t=` at once, like siberite; `maxItems` is
 * the length at which a queue answers NOT_STORED; `status`, "readOnly" or "quiescent", refuses writes, or reads too;
 * `clientTimeoutMs` closes a connection that has sent nothing for so long; `keepJournal: false` shows in the stats;
 * `unreadable` names a queue whose items draw an error, as after some restarts of darner; `onCommand` hears each
 * command line.
 */
export async function startKestrel(options = {}) {
  const port = options.port ?? (await freePort());
  const store = new Store(options.dir);
  const sockets = new Set();
  const listener = createServer((socket) => {
    sockets.add(socket.on("close", () => sockets.delete(socket)));
    new Session(socket, store, options);
  });
  const server = {
    port,
    url: urlOf(port),
    get connections() {
      return sockets.size;
    },
    async start() {
      await once(listener.listen({ port, host: "127.0.0.1", backlog: 4096 }), "listening");
    },
    async stop() {
      const closed = [...sockets].map((socket) => once(socket.destroy(), "close"));
      await Promise.all([...closed, new Promise((resolve) => listener.close(resolve))]);
    },
    close: () => server.stop(),
  };
  await server.start();
  return server;
}

/** The same server as a process of its own, whose journal lets its items outlive SIGKILL. */
export function spawnKestrel({ blocks = true } = {}) {
  const main = fileURLToPath(new URL("kestrel-main.ts", import.meta.url));
  return startServer({
    command: process.execPath,
    args: (port, dir) => ["--import", "tsx", main, port, dir, blocks],
    url: urlOf,
  });
}

/** The URL of several servers as one backend. */
export const clusterUrl = (servers) => `kestrel://${servers.map(({ port }) => `127.0.0.1:${port}`).join(",")}`;
