import type { FastifyInstance } from "fastify";
import type { Recorder } from "../metrics/recorder.ts";

/** Times each request of the operations that are added after it, and counts their errors. */
export function timeRequests(app: FastifyInstance, recorder: Recorder): void {
  app.addHook("onRoute", (route) => {
    const operation = route.schema?.operationId;
    if (!operation) return;
    const timing = recorder.timingOf(operation);
    // Not onResponse, which adds and removes two listeners for every request.
    route.onSend = ({ startedAt }, { statusCode }, payload, done) => {
      timing.observe((performance.now() - startedAt) / 1000);
      if (statusCode >= 400) recorder.errors.inc({ status: statusCode });
      done(null, payload);
    };
  });
}
