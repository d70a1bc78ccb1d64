import { ServerResponse } from "node:http";

/**
 * An answer that reaches its socket in one plain write. `end(text)` adds an empty piece behind the text, and Node's
 * write of several pieces takes three times as long as that of one.
 */
export class OneWriteResponse extends ServerResponse {
  // biome-ignore lint/suspicious/noExplicitAny: it passes on every form of Node's own method.
  override end(text?: any, encoding?: any, callback?: any): this {
    if (typeof text !== "string" || encoding || !this.headersSent || !this.socket || this.writableEnded) {
      return super.end(text, encoding, callback);
    }
    // Without a cork of ours, `write` would hold the text back until the next tick.
    this.cork();
    this.write(text);
    this.uncork();
    return super.end(callback);
  }
}
