import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { devNull } from "node:os";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import * as sdk from "@aws-sdk/client-sqs";
import { afterAll, beforeAll, expect } from "vitest";
import { connectApi } from "../support/api.ts";
import { startGateway } from "../support/gateway.ts";
import { freePort, startRedis } from "../support/servers.ts";

const commands = { ...sdk };

export const admin = { name: "admin", token: "an-admin-token-for-these-tests", allow: ["admin"] };
export const programs = fileURLToPath(new URL("programs", import.meta.url));

/** A gateway with both ports, and a token. */
export async function startSqs(settings = {}) {
  const port = await freePort();
  const gateway = await startGateway({ sqs: { port }, tokens: [admin], ...settings });
  const api = connectApi(gateway.url, { headers: { authorization: `Bearer ${admin.token}` } });
  const endpoint = `http://127.0.0.1:${port}`;
  const sqs = sdkCaller(endpoint);
  return {
    url: gateway.url,
    endpoint,
    port,
    api,
    sqs,
    async close() {
      sqs.close();
      await api.close();
      await gateway.close();
    },
  };
}

/** Gives an object that is a running gateway during the tests of the enclosing suite. */
export function useSqs(store = "embedded", settings = {}) {
  const running = {};
  let redis;
  beforeAll(async () => {
    redis = store === "redis" ? await startRedis() : undefined;
    Object.assign(running, await startSqs({ ...(redis && { backends: { main: redis.url } }), ...settings }));
  });
  afterAll(async () => {
    await running.close?.();
    await redis?.close();
  });
  return running;
}

export const sdkClient = (endpoint, { name, token } = admin, options = {}) =>
  new sdk.SQSClient({
    endpoint,
    region: "us-east-1",
    credentials: { accessKeyId: name, secretAccessKey: token },
    defaultsMode: "legacy",
    useQueueUrlAsEndpoint: false,
    maxAttempts: 1,
    ...options,
  });

/** All that a program of another language sees, so that it looks for no other credentials, settings or host. */
export const environment = {
  PATH: process.env.PATH,
  LANG: "C.UTF-8",
  PYTHONDONTWRITEBYTECODE: "1",
  AWS_ACCESS_KEY_ID: admin.name,
  AWS_SECRET_ACCESS_KEY: admin.token,
  AWS_DEFAULT_REGION: "us-east-1",
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
};

// A caller is a function of an action and its parameters. It rejects with the error's `code` in the query protocol.

export function sdkCaller(endpoint, token?, options?) {
  const client = sdkClient(endpoint, token, options);
  async function call(action, parameters = {}) {
    try {
      const { $metadata, ...output } = await client.send(new commands[`${action}Command`](parameters));
      return output;
    } catch (error) {
      throw Object.assign(error, { code: error.Code ?? error.code, status: error.$metadata?.httpStatusCode });
    }
  }
  return Object.assign(call, { close: () => client.destroy() });
}

/** Takes one call at a time. */
export function botoCaller(endpoint) {
  const python = spawn("/usr/bin/python3", [`${programs}/boto.py`, endpoint], {
    env: environment,
    stdio: ["pipe", "pipe", "inherit"],
  });
  const lines = createInterface(python.stdout)[Symbol.asyncIterator]();
  const writeBytes = (_, value) =>
    value instanceof Uint8Array ? { base64: Buffer.from(value).toString("base64") } : value;
  const readBytes = (_, value) => (value?.base64 ? Uint8Array.from(Buffer.from(value.base64, "base64")) : value);
  async function call(action, parameters = {}) {
    python.stdin.write(`${JSON.stringify([action, parameters], writeBytes)}\n`);
    const { output, message, ...error } = JSON.parse((await lines.next()).value, readBytes);
    if (output) return output;
    throw Object.assign(new Error(message), error);
  }
  return Object.assign(call, { close: () => python.kill() });
}

/** Each store with each protocol, as `[name, store, makeCaller]`. */
export const combinations = ["embedded", "redis"].flatMap((store) => [
  [`the JavaScript SDK on ${store}`, store, sdkCaller],
  [`boto3 on ${store}`, store, botoCaller],
]);

export function useCaller(gateway, makeCaller) {
  let caller;
  beforeAll(() => {
    caller = makeCaller(gateway.endpoint);
  });
  afterAll(() => caller?.close());
  return (...call) => caller(...call);
}

/** Creates a queue, and gives shorthands for calls on it. */
export async function createQueue(sqs, Attributes = {}) {
  const name = `q-${randomUUID()}${Attributes.FifoQueue ? ".fifo" : ""}`;
  const { QueueUrl } = await sqs("CreateQueue", { QueueName: name, Attributes });
  return queueAt(sqs, QueueUrl);
}

export function queueAt(sqs, QueueUrl) {
  const name = QueueUrl.split("/").at(-1);
  const call = (action, parameters = {}) => sqs(action, { QueueUrl, ...parameters });
  const attributes = async (...names) => (await call("GetQueueAttributes", { AttributeNames: names })).Attributes;
  return {
    name,
    url: QueueUrl,
    arn: `arn:aws:sqs:us-east-1:000000000000:${name}`,
    call,
    attributes,
    send: (MessageBody, more = {}) => call("SendMessage", { MessageBody, ...more }),
    receive: async (more = {}) => (await call("ReceiveMessage", more)).Messages ?? [],
    delete: ({ ReceiptHandle }) => call("DeleteMessage", { ReceiptHandle }),
    hide: ({ ReceiptHandle }, VisibilityTimeout) =>
      call("ChangeMessageVisibility", { ReceiptHandle, VisibilityTimeout }),
    /** How many are visible, in flight and delayed. */
    async depth() {
      const all = await attributes("All");
      return ["", "NotVisible", "Delayed"].map((state) => Number(all[`ApproximateNumberOfMessages${state}`]));
    },
  };
}

export const redriveTo = ({ arn }, maxReceiveCount) => ({
  RedrivePolicy: JSON.stringify({ deadLetterTargetArn: arn, maxReceiveCount }),
});

export const bodiesOf = (messages) => messages.map(({ Body }) => Body);

export const refused = (call, code, status = 400) => expect(call).rejects.toMatchObject({ code, status });
