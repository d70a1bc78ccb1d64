import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { Problem } from "../errors/problem.ts";
import { LARGE_BYTES, type MemoryBudget } from "../gateway/memory-budget.ts";
import { invalid } from "./problems.ts";

/** Some clients can't send a POST with no body at all, and send their language's empty value. */
const meansNothing = (body: Buffer): boolean => body.length <= 4 && ["", "{}", "[]", "null"].includes(body.toString());

/** Makes every request's body its bytes, whatever its type, and bounds the bytes that are held at once. */
export class Intake {
  constructor(
    app: FastifyInstance,
    private readonly memory: MemoryBudget,
  ) {
    app.decorateRequest("bodyType", undefined);
    app.removeAllContentTypeParsers();
    app.addContentTypeParser("*", { parseAs: "buffer" }, (request, body: Buffer, done) => {
      if (meansNothing(body) || request.routeOptions.schema?.body) done(null, body);
      else done(invalid("This endpoint takes no body. Its parameters go in the query string."));
    });
  }

  /** Comes before the body is read. */
  admit(request: FastifyRequest, reply: FastifyReply): void {
    const { headers } = request.raw;
    // Fastify refuses a type that it can't parse, and a job may have any.
    request.bodyType = headers["content-type"] || undefined;
    if (headers["content-type"] !== undefined) headers["content-type"] = undefined;
    const encoding = headers["content-encoding"];
    if (encoding && encoding.toLowerCase() !== "identity") {
      throw new Problem("unsupported_media_type", "Content-Encoding must be identity. Leave the header out.");
    }
    if (headers["transfer-encoding"]) this.#countChunks(request, reply);
    else if (Number(headers["content-length"]) >= LARGE_BYTES) this.#countAnnounced(request, reply);
  }

  #countAnnounced({ headers, routeOptions }: FastifyRequest, reply: FastifyReply): void {
    if (this.memory.isFull()) throw this.memory.overloaded();
    const bytes = Math.min(Number(headers["content-length"]), routeOptions.bodyLimit);
    this.memory.hold(bytes);
    reply.raw.once("close", () => this.memory.release(bytes));
  }

  #countChunks({ raw }: FastifyRequest, reply: FastifyReply): void {
    let bytes = 0;
    const count = ({ length }: Buffer): void => {
      bytes += length;
      this.memory.hold(length);
      if (bytes < LARGE_BYTES || !this.memory.isFull(bytes)) return;
      // Fastify's reader stops at an error of the stream, and answers with it. It may have stopped already.
      if (raw.listenerCount("error") > 0) raw.emit("error", this.memory.overloaded());
    };
    // Unlike `on`, this doesn't start the flow before that reader is listening.
    raw.prependListener("data", count);
    reply.raw.once("close", () => {
      raw.off("data", count);
      this.memory.release(bytes);
    });
  }
}
