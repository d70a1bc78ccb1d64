import type { FastifyInstance } from "fastify";
import { QueueName } from "../input/fields.ts";

const queueName = new RegExp((QueueName as { pattern?: string }).pattern!);

/**
 * At the `debug` level, logs a line for each request. Fastify's own logging is off: it makes a logger for every
 * request, and writes the query string, where receipts and tokens are.
 */
export function logRequests(app: FastifyInstance): void {
  if (!app.logger.isLevelEnabled("debug")) return;
  app.addHook("onRequest", (request, reply, done) => {
    const startedAt = performance.now();
    const { id: requestId, method, ip } = request;
    reply.raw.once("close", () => {
      const { queue = "" } = request.params as { queue?: string };
      const line = {
        requestId,
        method,
        // Never the path: a URL with & typed for ? has its receipt or token there.
        route: request.routeOptions.url,
        queue: queueName.test(queue) ? queue : undefined,
        status: reply.raw.headersSent ? reply.statusCode : undefined,
        ms: Math.round((performance.now() - startedAt) * 10) / 10,
        ip,
        caller: request.grant?.name || undefined,
      };
      app.logger.debug(line, "Request");
    });
    reply.header("x-request-id", requestId);
    done();
  });
}
