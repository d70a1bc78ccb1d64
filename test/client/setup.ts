import { once } from "node:events";
import { createServer, request } from "node:http";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";

let queues = 0;
export const freshQueue = (prefix = "q") => `${prefix}-${++queues}`;

export const numbers = (count) => Array.from({ length: count }, (_, index) => String(index));

export function deferred() {
  const parts = {};
  parts.promise = new Promise((resolve) => (parts.resolve = resolve));
  return parts;
}

export function closing(resource) {
  onTestFinished(() => resource.close());
  return resource;
}

/**
 * An HTTP proxy to a gateway that notes each request. Each of its `faults` takes one request: "lose the answer"
 * passes it on and then hangs up, and a function answers in the gateway's place. `beforeEach` may hold a request.
 */
export async function startRelay(gateway, faults = [], beforeEach = () => {}) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    requests.push({ url, headers, at: performance.now() });
    await beforeEach(url);
    const fault = faults.shift();
    if (typeof fault === "function") return fault(response);
    const onward = request(gateway.url + url, { method, headers, agent: false }, (answer) => {
      if (fault === "lose the answer") response.destroy();
      else answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    response.on("close", () => onward.destroy());
    onward.on("error", () => response.destroy()).end(body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return closing({
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    faults,
    cut: () => server.closeAllConnections(),
    close: () => server.close().closeAllConnections(),
  });
}

export const refuse =
  (status, code, headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end(JSON.stringify({ status, code, title: code, detail: "Refused." }));
