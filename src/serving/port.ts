import { randomBytes } from "node:crypto";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import type { AddressInfo, Socket } from "node:net";
import Fastify, { type FastifyInstance, type FastifyReply, type FastifyRequest } from "fastify";
import { ConfigError } from "../errors/problem.ts";
import { toMs } from "../input/fields.ts";
import { Connection, connectionOf } from "./connection.ts";
import { HandOvers } from "./hand-over.ts";
import { outgoingHook } from "./outgoing.ts";
import { Pacer } from "./pacer.ts";
import { queueOf } from "./request.ts";
import { logRequest } from "./request-log.ts";
import type { Services } from "./services.ts";
import { WatchedRequest } from "./stray-bytes.ts";
import { type FormatProblem, refusalOfUnreadable } from "./unreadable.ts";

/** Room for 100 queue names of 200 characters, each percent-encoded. */
const MAX_HEADER_BYTES = 96 * 1024;
/** A connection on which nothing moves for longer than any poll may wait is closed. */
const MAX_SILENCE_MS = 330_000;
const BACKLOG = 4096;

/** How a protocol reports errors. */
export interface ErrorFormat {
  /** For a URL that can't be routed. The app's own error handler is still to be set. */
  answerError(error: never, request: FastifyRequest, reply: FastifyReply): void;
  /** For a connection on which no request could be read. */
  formatProblem: FormatProblem;
}

/** A Fastify app with no routes yet, and what any protocol needs around it: TLS, bounds, logs, metrics and a stop. */
export class Port {
  readonly app: FastifyInstance;
  readonly #servers: http.Server[] = [];
  readonly #connections = new Map<Socket, Connection>();
  readonly #pacer = new Pacer();

  constructor(
    private readonly services: Services,
    private readonly errors: ErrorFormat,
  ) {
    const { config, gateway, logger } = services;
    const run = randomBytes(4).toString("hex");
    let requests = 0;
    this.app = Fastify({
      serverFactory: (handler) => this.#createServer(handler),
      trustProxy: config.trustProxy,
      bodyLimit: config.limits.bodyBytes,
      return503OnClosing: false,
      // A name that is too long then reaches its schema, which says so.
      routerOptions: { maxParamLength: MAX_HEADER_BYTES },
      genReqId: () => `${run}-${++requests}`,
      frameworkErrors: errors.answerError as never,
      clientErrorHandler: this.#refuseUnreadable,
    });
    this.app.decorate("logger", logger).decorate("handOvers", new HandOvers(gateway.memory));
    for (const name of ["grant", "startedAt", "bodyType", "operation", "queue"]) this.app.decorateRequest(name);
    this.#addHooks();
  }

  /** Resolves with the URL. `setting` is how an error tells the operator to choose another port. */
  async listen(port: number, setting: string): Promise<string> {
    const { host, tls } = this.services.config;
    await this.app.listen({ host, port, backlog: BACKLOG }).catch((error: NodeJS.ErrnoException) => {
      if (!error.syscall) throw error;
      throw new ConfigError(
        `Can't listen on ${host}, port ${port} (${error.code}). Choose another --host or ${setting}.`,
      );
    });
    const bound = this.app.server.address() as AddressInfo;
    if (host === "localhost") await this.#listenOnOtherLoopback(bound);
    return `${tls ? "https" : "http"}://${host.includes(":") ? `[${host}]` : host}:${bound.port}`;
  }

  /** New connections get this certificate, and open ones go on. */
  setCertificate(tls: { cert: string; key: string }): void {
    for (const server of this.#servers) (server as https.Server).setSecureContext(tls);
  }

  /** Gives requests in progress up to `graceMs`. Resolves once the jobs of answers that were cut off are back. */
  async close(graceMs: number): Promise<void> {
    // Node closes only the connections that are idle at that moment, and would wait for the others to time out.
    const sweeper = setInterval(() => {
      for (const server of this.#servers) server.closeIdleConnections();
    }, 20);
    const deadline = setTimeout(() => {
      for (const socket of this.#connections.keys()) socket.destroy();
    }, graceMs);
    for (const server of this.#servers.slice(1)) server.close();
    await this.app.close();
    // A server is closed before its sockets are, and only then does a write that was cut off say so.
    await Promise.all(Array.from(this.#connections.keys(), (socket) => new Promise((end) => socket.on("close", end))));
    clearInterval(sweeper);
    clearTimeout(deadline);
    await this.app.handOvers.finished();
  }

  // With callbacks, since a promise for each hook would be paid for by every job.
  #addHooks(): void {
    const { gateway, logger } = this.services;
    const pacer = this.#pacer;
    this.app.addHook("onRequest", (request, reply, done) => {
      const { schema, config } = request.routeOptions;
      request.startedAt = performance.now();
      request.operation = schema?.operationId;
      if (logger.isLevelEnabled("debug")) logRequest(reply, logger);
      if (gateway.draining) reply.header("connection", "close");
      const connection = connectionOf(request.raw);
      if (!connection) done();
      else if (request.method !== "GET") connection.inTurn(reply.raw, config.shortAnswer === true, done);
      else connection.inTurn(reply.raw, false, () => pacer.admit(queueOf(request), done));
    });
    this.app.addHook("preHandler", (request, reply, done) => {
      if (connectionOf(request.raw)?.start(reply.raw) ?? true) done();
    });
    this.app.addHook("onSend", outgoingHook(this.services, pacer));
  }

  #createServer(handler: http.RequestListener): http.Server {
    const { tls, limits } = this.services.config;
    const requestTimeout = toMs(limits.requestTimeout);
    const options = {
      IncomingMessage: WatchedRequest as typeof http.IncomingMessage,
      maxHeaderSize: MAX_HEADER_BYTES,
      requestTimeout,
      connectionsCheckingInterval: 1000,
    };
    const server: http.Server = tls
      ? https.createServer({ ...options, ...tls, handshakeTimeout: requestTimeout })
      : http.createServer(options);
    // A client may close its side once it has sent its request, and still read the answer.
    Object.assign(server, { httpAllowHalfOpen: true });
    server.timeout = MAX_SILENCE_MS;
    // The limit on silence covers idle connections too. A second limit would swap their timers twice in every request.
    server.keepAliveTimeout = 0;
    server.on("connection", () => this.#pacer.accepted());
    server.on(tls ? "secureConnection" : "connection", (socket: Socket) => {
      socket.allowHalfOpen = true;
      this.#connections.set(socket, new Connection(socket));
      socket.on("close", () => this.#connections.delete(socket));
    });
    server.on("request", (request: WatchedRequest, answer) => {
      connectionOf(request)?.add(answer);
      if (!answer.shouldKeepAlive && request.headers["content-length"]) {
        request.onStrayBytes = () => this.#refuseUnreadable({ code: "HPE_CLOSED_CONNECTION" }, request.socket);
      }
      handler(request, answer);
    });
    this.#servers.push(server);
    return server;
  }

  /** Clients differ in which of its addresses they take `localhost` for. One that can't be bound is left out. */
  async #listenOnOtherLoopback({ address: bound, port }: AddressInfo): Promise<void> {
    for (const { address } of await lookup("localhost", { all: true })) {
      if (address === bound) continue;
      const server = this.#createServer(this.app.routing).on("clientError", this.#refuseUnreadable);
      await once(server.listen({ host: address, port, backlog: BACKLOG }), "listening").catch(() => {});
    }
  }

  readonly #refuseUnreadable = ({ code = "" }: { code?: string }, socket: Socket): void => {
    const connection = this.#connections.get(socket);
    const isOfRequest = code.startsWith("HPE_") || code === "ERR_HTTP_REQUEST_TIMEOUT";
    if (connection && isOfRequest) connection.refuse(refusalOfUnreadable(code, this.errors.formatProblem));
    else socket.destroy();
  };
}
