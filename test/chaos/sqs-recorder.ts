import { identify } from "./bodies.ts";
import { exchangeWith, isOk } from "./exchange.ts";

const BATCH = 10;
/** A server times a reservation on another clock than the history's. */
const CLOCK_SLACK_MS = 50;

/** The status that the main port has for the same outcome. A gateway's own failure stays a 500. */
function statusOf(code, message) {
  if (code === "InternalFailure") return message.startsWith("The gateway failed") ? 500 : 504;
  if (code === "MessageNotInflight" || /ReceiptHandle is invalid|another gateway holds/.test(message)) return 409;
  return code === "ServiceUnavailable" ? 503 : 400;
}

/** Keeps the history that `Recorder` does, of requests to the SQS port. Bodies go as base64, since SQS takes only text. */
export class SqsRecorder {
  history = [];
  largestBatch = BATCH;
  canAckInReserve = false;
  #deliveries = 0;

  /** `gateways` are the `gateways` of `connectApi`, for the SQS ports. */
  constructor(
    readonly gateways,
    readonly lasting,
  ) {}

  async put(gateway, queue, bodies, { query }) {
    const exchange = { kind: "put", queue, gateway, jobs: bodies.map(identify) };
    const entries = bodies.map((body) => ({ MessageBody: body.toString("base64"), MessageGroupId: query.key }));
    for (const [index, { status, code, MessageId }] of (
      await this.#sendEach(exchange, "SendMessage", entries)
    ).entries()) {
      exchange.jobs[index].id = MessageId;
      if (status !== 200 && exchange.status !== 504) Object.assign(exchange, { status, code });
    }
    return exchange;
  }

  async reserve(gateway, queue, { wait, max, ttr }, { patienceMs }) {
    const exchange = { kind: "reserve", queue, gateway, waitMs: wait * 1000, ttrMs: ttr * 1000, jobs: [] };
    const parameters = { WaitTimeSeconds: wait, MaxNumberOfMessages: Math.min(max, BATCH), VisibilityTimeout: ttr };
    const { Messages = [] } = await this.#send(exchange, "ReceiveMessage", parameters, patienceMs);
    const heldUntil = this.lasting ? exchange.sentAt + exchange.ttrMs - CLOCK_SLACK_MS : 0;
    exchange.jobs = Messages.map(({ MessageId: id, ReceiptHandle: receipt, Body }) => {
      return { ...identify(Buffer.from(Body, "base64")), id, receipt, delivery: ++this.#deliveries, ttr, heldUntil };
    });
    return { ...exchange, settled: [] };
  }

  /** SQS answers a delete with an old handle as a success, so one counts only while its reservation surely lasts. */
  async settle(gateway, queue, action, jobs) {
    const exchange = { kind: "settle", action, queue, gateway, jobs: [] };
    if (action === "release") for (const job of jobs) job.heldUntil = 0;
    const entries = jobs.map(({ receipt, ttr }) => ({
      ReceiptHandle: receipt,
      VisibilityTimeout: { release: 0, touch: ttr }[action],
    }));
    const results = await this.#sendEach(
      exchange,
      action === "delete" ? "DeleteMessage" : "ChangeMessageVisibility",
      entries,
    );
    exchange.jobs = jobs.map(({ number, delivery, heldUntil }, index) => {
      const { status, code } = results[index];
      const unconfirmed = action === "delete" && status === 200 && exchange.answeredAt > heldUntil;
      return { number, delivery, status, code, unconfirmed };
    });
    return exchange;
  }

  /** Uses the action's batch form for more than one entry, and gives a result for each. */
  async #sendEach(exchange, action, entries) {
    const Entries = entries.map((entry, index) => ({ ...entry, Id: `${index}` }));
    const answer = await (entries.length === 1
      ? this.#send(exchange, action, entries[0])
      : this.#send(exchange, `${action}Batch`, { Entries }));
    const { status, code } = exchange;
    if (!isOk(exchange) || entries.length === 1) return entries.map(() => ({ ...answer, status, code }));
    const results = [];
    for (const result of answer.Successful) results[result.Id] = { ...result, status };
    for (const { Id, Code, Message } of answer.Failed) {
      const code = Code.split(".").at(-1);
      results[Id] = { status: statusOf(code, Message), code };
    }
    return results;
  }

  async #send(exchange, action, parameters, patienceMs = undefined) {
    this.history.push(exchange);
    const options = {
      headers: { "x-amz-target": `AmazonSQS.${action}` },
      json: { QueueUrl: exchange.queue, ...parameters },
    };
    const answer = await exchangeWith(this.gateways[exchange.gateway], exchange, ["POST", "/", options], patienceMs);
    if (answer.__type) {
      const code = answer.__type.split("#")[1];
      Object.assign(exchange, { status: statusOf(code, answer.message), code, detail: answer.message });
    }
    return answer;
  }
}
