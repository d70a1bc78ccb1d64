import { identify } from "./bodies.ts";
import { exchangeWith } from "./exchange.ts";

/**
 * Makes puts, reserves and settlements, and keeps each in `history` as an exchange with `kind`, `queue`, `gateway` and
 * `jobs`. A job of a put has an `id` if it is known to be stored; one of a settlement has its own status.
 */
export class Recorder {
  history = [];
  largestBatch = 1000;
  canAckInReserve = true;
  deliveries = 0;

  /** `gateways` are the `gateways` of `connectApi`. */
  constructor(readonly gateways) {}

  async put(gateway, queue, bodies, { query, headers }) {
    const exchange = { kind: "put", queue, gateway, jobs: bodies.map(identify) };
    const items = bodies.map((body) => ({ body: body.toString("base64"), encoding: "base64" }));
    const [route, content] =
      bodies.length === 1 ? ["jobs", { body: bodies[0] }] : ["batches", { json: { jobs: items } }];
    const request = ["POST", `/v1/queues/${queue}/${route}`, { query, headers, ...content }];
    const { id, ids = [id] } = await this.send(exchange, request);
    for (const [index, job] of exchange.jobs.entries()) job.id = ids[index] ?? undefined;
    return exchange;
  }

  /** The jobs in `acks` are acknowledged by the same request, which the history has as two exchanges. */
  async reserve(gateway, queue, query, { patienceMs, acks = [] }) {
    const exchange = { kind: "reserve", queue, gateway, waitMs: query.wait * 1000, ttrMs: query.ttr * 1000, jobs: [] };
    const json = acks.length > 0 ? { acks: itemsOf(queue, "delete", acks) } : undefined;
    const request = ["POST", `/v1/queues/${queue}/reservations`, { query, json }];
    const { jobs = [], results, failure } = await this.send(exchange, request, patienceMs);
    const settled = outcomesOf(acks, results, exchange);
    if (json) this.history.push({ ...exchange, kind: "settle", action: "delete", jobs: settled });
    if (failure) Object.assign(exchange, { status: failure.status, code: failure.code });
    exchange.jobs = jobs.map(({ id, receipt, body, encoding }) => {
      return { ...identify(Buffer.from(body, encoding)), id, receipt, delivery: ++this.deliveries };
    });
    return { ...exchange, settled };
  }

  /** `action` is delete, release or touch. */
  async settle(gateway, queue, action, jobs) {
    const exchange = { kind: "settle", action, queue, gateway, jobs: [] };
    const { results } = await this.send(exchange, settlementOf(queue, action, jobs));
    exchange.jobs = outcomesOf(jobs, results, exchange);
    return exchange;
  }

  send(exchange, request, patienceMs = undefined) {
    this.history.push(exchange);
    return exchangeWith(this.gateways[exchange.gateway], exchange, request, patienceMs);
  }
}

const itemsOf = (queue, action, jobs) => jobs.map(({ id, receipt }) => ({ queue, id, receipt, action }));

export function outcomesOf(jobs, results, exchange) {
  return jobs.map(({ number, delivery }, index) => {
    const { status, code, unconfirmed } = results?.[index] ?? exchange;
    return { number, delivery, status, code, unconfirmed };
  });
}

function settlementOf(queue, action, jobs) {
  if (jobs.length > 1) return ["POST", "/v1/acks", { json: { jobs: itemsOf(queue, action, jobs) } }];
  const [{ id, receipt }] = jobs;
  const path = `/v1/queues/${queue}/jobs/${id}`;
  return [...(action === "delete" ? ["DELETE", path] : ["POST", `${path}/${action}`]), { query: { receipt } }];
}
