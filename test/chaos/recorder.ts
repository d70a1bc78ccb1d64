import { identify } from "./bodies.ts";

const PATIENCE_MS = 30_000;

export const succeeded = ({ status }) => status >= 200 && status < 300;

/** No answer, or one that doesn't say whether the request took effect. */
export const uncertain = ({ status, code }) =>
  status === 0 ? code !== "ECONNREFUSED" : status >= 500 && status !== 503;

/**
 * Makes puts, reserves and settlements, and keeps each in `history` as
 * `{ kind, queue, gateway, sentAt, answeredAt, status, code, jobs }`. The status of no answer is 0, and all times are
 * this process's. A job of a put has an `id` if it is known to be stored; one of a settlement has its own status.
 */
export class Recorder {
  history = [];
  #deliveries = 0;

  /** `gateways` are the `gateways` of `connectApi`. */
  constructor(readonly gateways) {}

  async put(gateway, queue, bodies, { query, headers }) {
    const exchange = { kind: "put", queue, gateway, jobs: bodies.map(identify) };
    const items = bodies.map((body) => ({ body: body.toString("base64"), encoding: "base64" }));
    const [route, content] =
      bodies.length === 1 ? ["jobs", { body: bodies[0] }] : ["batches", { json: { jobs: items } }];
    const { id, ids = [id] } = await this.#send(exchange, "POST", `/v1/queues/${queue}/${route}`, {
      query,
      headers,
      ...content,
    });
    for (const [index, job] of exchange.jobs.entries()) job.id = ids[index] ?? undefined;
    return exchange;
  }

  async reserve(gateway, queue, query, patienceMs) {
    const exchange = { kind: "reserve", queue, gateway, waitMs: query.wait * 1000, ttrMs: query.ttr * 1000, jobs: [] };
    const { jobs = [] } = await this.#send(exchange, "POST", `/v1/queues/${queue}/reservations`, { query }, patienceMs);
    exchange.jobs = jobs.map(({ id, receipt, body, encoding }) => {
      return { ...identify(Buffer.from(body, encoding)), id, receipt, delivery: ++this.#deliveries };
    });
    return exchange;
  }

  /** `action` is delete, release or touch. */
  async settle(gateway, queue, action, jobs) {
    const exchange = { kind: "settle", action, queue, gateway, jobs: [] };
    const { results = [] } = await this.#send(exchange, ...settlementOf(queue, action, jobs));
    exchange.jobs = jobs.map(({ number, delivery }, index) => {
      const { status, code } = results[index] ?? exchange;
      return { number, delivery, status, code };
    });
    return exchange;
  }

  async #send(exchange, method, path, options, patienceMs = PATIENCE_MS) {
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), patienceMs);
    this.history.push(exchange);
    exchange.sentAt = performance.now();
    try {
      const answer = await this.gateways[exchange.gateway].request(method, path, { ...options, signal: abort.signal });
      const content = answer.status === 204 ? {} : answer.json;
      Object.assign(exchange, { status: answer.status, code: content.code, detail: content.detail });
      return content;
    } catch (error) {
      Object.assign(exchange, { status: 0, code: abort.signal.aborted ? "abandoned" : (error.code ?? error.name) });
      return {};
    } finally {
      exchange.answeredAt = performance.now();
      clearTimeout(timer);
    }
  }
}

function settlementOf(queue, action, jobs) {
  if (jobs.length > 1) {
    return ["POST", "/v1/acks", { json: { jobs: jobs.map(({ id, receipt }) => ({ queue, id, receipt, action })) } }];
  }
  const [{ id, receipt }] = jobs;
  const path = `/v1/queues/${queue}/jobs/${id}`;
  return [...(action === "delete" ? ["DELETE", path] : ["POST", `${path}/${action}`]), { query: { receipt } }];
}
