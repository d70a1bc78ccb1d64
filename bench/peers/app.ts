import Fastify, { type FastifyInstance } from "fastify";

/** Fastify as both peers use it: no log, no schemas, and any body taken as bytes. */
export function bareApp(): FastifyInstance {
  const app = Fastify();
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, body, done) => done(null, body));
  return app;
}
