import type { OpenBackend, Queue } from "../backend.ts";
import { WireError } from "../wire/connection.ts";
import { holderOf } from "../wire/receipts.ts";
import * as byId from "./by-id.ts";
import { DelayedReader } from "./delayed.ts";
import type { Tube } from "./holds.ts";
import { mark } from "./mark.ts";
import { peek } from "./peek.ts";
import { tubeName } from "./protocol.ts";
import { put } from "./put.ts";
import { Reserver } from "./reserve.ts";
import { Server } from "./server.ts";
import { settle } from "./settle.ts";
import { sweep } from "./sweep.ts";
import { countsOf, list, totals } from "./tubes.ts";
import { Watches } from "./watches.ts";

export const open: OpenBackend = async (options) => {
  const server = new Server(options);
  const watches = new Watches(server);
  const delayed = new DelayedReader(server);
  await server.start();

  /** Turns a failure of the connection into a `Problem`. */
  async function call<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      throw error instanceof WireError ? error.toProblem(server.health) : error;
    }
  }

  const reserving = <T>(work: () => Promise<T>): Promise<T> => server.holds.table.expect(call(work));

  function queueOf(tube: Tube): Queue {
    const reserver = new Reserver(server, watches, tube);
    return {
      put: (groups) => call(() => put(server, tube, groups)),
      reserve: (asks) => reserving(() => reserver.reserve(asks)),
      settle: (items) => settle(server, tube, items),
      watch: (wake) => watches.add(tube.name, wake),
      counts: () => call(async () => countsOf(await server.control.tubeStats(tube.name))),
      mark: () => call(() => mark(server, tube.name)),
      peek: (query) => call(() => peek(server, tube, query)),
      nextDelayed: (limit, maxBytes) => call(() => delayed.next(tube, limit, maxBytes)),
      sweep: (what) => call(() => sweep(server, tube, what)),
      pause: (forMs) => call(() => server.pauses.set(tube.name, forMs).then(() => watches.unpark(tube.name))),
      byId: {
        get: (id) => call(() => byId.get(server, tube, id)),
        reserve: (id, ttrMs) => reserving(() => byId.reserve(server, tube, id, ttrMs)),
        kick: (id) => call(() => byId.kick(server, tube, id)),
        cancel: (id, force) => call(() => byId.cancel(server, tube, id, force)),
      },
    };
  }

  return {
    limits: {
      minBodyBytes: 0,
      get maxBodyBytes() {
        return server.maxJobBytes;
      },
      queueName: tubeName,
    },
    queue: (name, rules, report) => queueOf({ name, rules, report }),
    list: (page, wanted) => call(() => list(server, page, wanted)),
    totals: () => call(() => totals(server)),
    status: () =>
      call(async () => {
        const stats = await server.control.serverStats();
        return { durable: server.binlog.isOn, warning: server.binlog.warning, stats };
      }),
    pool: () => ({ open: server.connections, max: server.pool.max }),
    holderOf,
    drain: (graceMs) => server.holds.table.drain(graceMs),
    async close() {
      await watches.close();
      server.close();
    },
  };
};
