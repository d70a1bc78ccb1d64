import { randomBytes } from "node:crypto";
import cors from "@fastify/cors";
import Fastify, { type FastifyInstance } from "fastify";
import type { Config } from "../config/config.ts";
import { toMs } from "../input/fields.ts";
import type { Services } from "../serving/services.ts";
import { createGuard } from "./access/guard.ts";
import { Intake } from "./intake.ts";
import { describeApi } from "./openapi.ts";
import { closeWithSocket } from "./presence.ts";
import { answerError, answerNotFound, answerUnreadable, invalid } from "./problems.ts";
import { logRequests } from "./request-log.ts";
import { timeRequests } from "./request-timing.ts";
import { type App, compileValidator } from "./route.ts";
import { apiRoutes } from "./routes/api.ts";
import { dashboardRoutes } from "./routes/dashboard.ts";
import { NoQuery } from "./schemas/parameters.ts";

/** Room for 100 queue names of 200 characters, each percent-encoded. */
const MAX_HEADER_BYTES = 96 * 1024;
/** A connection on which nothing moves for longer than any poll may wait is closed. */
const MAX_SILENCE_MS = 330_000;

/** Builds the HTTP API, and doesn't listen. */
export async function buildApp(services: Services): Promise<FastifyInstance> {
  const { gateway, config, logger, recorder, tokens } = services;
  const app = createServer(config).decorate("logger", logger);
  const guard = createGuard(config, tokens);
  const intake = new Intake(app, gateway.memory);

  logRequests(app);
  if (recorder) timeRequests(app, recorder);
  if (config.origins.length > 0) {
    await app.register(cors, {
      origin: config.origins.includes("*") ? "*" : config.origins,
      methods: ["GET", "POST", "PUT", "PATCH", "DELETE"],
      exposedHeaders: ["Location", "Retry-After"],
      // sendBeacon always asks with credentials. The gateway has no cookies, so allowing them opens nothing.
      credentials: !config.origins.includes("*"),
      maxAge: 7200,
    });
  }
  app.decorateRequest("grant").decorateRequest("startedAt", 0);
  // One hook, with a callback: each further hook or promise would be paid for by every job.
  app.addHook("onRequest", (request, reply, done) => {
    request.startedAt = performance.now();
    closeWithSocket(reply);
    if (gateway.draining) reply.header("connection", "close");
    guard(request);
    checkEncoding(request.url);
    intake.admit(request, reply);
    done();
  });
  app.addHook("onRoute", ({ url, schema }) => {
    if (url.startsWith("/v1/")) schema!.querystring ??= NoQuery;
  });

  await describeApi(app);
  apiRoutes(app, services);
  await dashboardRoutes(app);
  return app;
}

function createServer({ tls, trustProxy, limits }: Config): App {
  const requestTimeout = toMs(limits.requestTimeout);
  const http = { maxHeaderSize: MAX_HEADER_BYTES, requestTimeout, connectionsCheckingInterval: 1000 };
  const run = randomBytes(4).toString("hex");
  let requests = 0;
  const app = Fastify({
    ...(tls ? { https: { ...http, ...tls, handshakeTimeout: requestTimeout } } : { http }),
    trustProxy,
    requestTimeout,
    connectionTimeout: MAX_SILENCE_MS,
    bodyLimit: limits.bodyBytes,
    return503OnClosing: false,
    // A name that is too long then reaches its schema, which says so.
    routerOptions: { maxParamLength: MAX_HEADER_BYTES },
    genReqId: () => `${run}-${++requests}`,
    schemaController: {
      compilersFactory: {
        buildValidator: () => compileValidator as never,
        buildSerializer: () => () => JSON.stringify,
      },
    },
    frameworkErrors: answerError,
    clientErrorHandler: answerUnreadable,
  });
  // The limit on silence covers idle connections too. A second limit would swap their timers twice in every request.
  app.server.keepAliveTimeout = 0;
  return app.setErrorHandler(answerError).setNotFoundHandler(answerNotFound) as unknown as App;
}

/** The query parser would keep a malformed escape, or read raw UTF-8 as Latin-1, and so store a key that nobody meant. */
function checkEncoding(url: string): void {
  if (!/[%\x80-\xff]/.test(url)) return;
  if (/[\x80-\xff]/.test(url))
    throw invalid("The URL has a character beyond ASCII. Percent-encode it, as in m%C3%BCller.");
  for (const parameter of url.slice(url.indexOf("?") + 1).split("&")) {
    try {
      decodeURIComponent(parameter);
    } catch {
      throw invalid(`${parameter.split("=")[0]!.slice(0, 80)} is not percent-encoded UTF-8. Write a % itself as %25.`);
    }
  }
}
