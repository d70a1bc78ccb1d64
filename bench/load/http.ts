import { type Dispatcher, Pool } from "undici";

/** Keeps its connections open, as a real client would, and throws at any status but the expected one. */
export class Http {
  readonly pool: Pool;
  readonly #headers: Record<string, string>;

  constructor(url: string, headers: Record<string, string> = {}) {
    this.pool = new Pool(url, { headersTimeout: 0, bodyTimeout: 0 });
    this.#headers = headers;
  }

  async text(status: number, method: Dispatcher.HttpMethod, path: string, body?: string | object): Promise<string> {
    const answer = await this.pool.request(
      typeof body === "object"
        ? {
            method,
            path,
            body: JSON.stringify(body),
            headers: { ...this.#headers, "content-type": "application/json" },
          }
        : { method, path, body, headers: this.#headers },
    );
    const text = await answer.body.text();
    if (answer.statusCode !== status) throw new Error(`${method} ${path} gave ${answer.statusCode}: ${text}`);
    return text;
  }

  async json<Answer>(...request: Parameters<Http["text"]>): Promise<Answer> {
    return JSON.parse(await this.text(...request));
  }

  close(): Promise<void> {
    return this.pool.destroy();
  }
}
