import type { FastifyInstance } from "fastify";
import type { Recorder } from "../metrics/recorder.ts";

/** Times each request of the operations that are added after it, and counts their errors. */
export function timeRequests(app: FastifyInstance, { requests, errors }: Recorder): void {
  app.addHook("onRoute", (route) => {
    const operation = route.schema?.operationId;
    if (!operation) return;
    const timing = requests.labels(operation);
    route.onResponse = (_request, { elapsedTime, statusCode }, done) => {
      timing.observe(elapsedTime / 1000);
      if (statusCode >= 400) errors.inc({ status: statusCode });
      done();
    };
  });
}
