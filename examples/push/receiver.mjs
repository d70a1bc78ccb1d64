// A web handler as a worker: it checks that a request comes from the gateway, and squares the number in it.
import { createHmac, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";

const { PUSH_SECRET = "", PORT = "8500" } = process.env;
if (!PUSH_SECRET.startsWith("whsec_")) throw new Error("Set PUSH_SECRET to the queue's push.secret.");
const key = Buffer.from(PUSH_SECRET.slice("whsec_".length), "base64");

const MAX_BODY_BYTES = 2 ** 20;
/** An older request may be a recording that somebody plays again. */
const MAX_AGE_SECONDS = 300;

/** As Standard Webhooks says. The signature covers the body's bytes, so check it before you parse them. */
function isSigned(headers, body) {
  const { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": signatures = "" } = headers;
  const isRecent = Math.abs(Date.now() / 1000 - Number(timestamp)) <= MAX_AGE_SECONDS;
  const digest = createHmac("sha256", key).update(`${id}.${timestamp}.`).update(body).digest("base64");
  const expected = Buffer.from(`v1,${digest}`);
  // There are several while the secret is being rotated.
  const given = signatures.split(" ").map((signature) => Buffer.from(signature));
  return isRecent && given.some((each) => each.length === expected.length && timingSafeEqual(each, expected));
}

/** A 2xx acknowledges the job, and a 422 buries it. Any other answer has it delivered again. */
async function answerTo(request) {
  const chunks = [];
  let bytes = 0;
  for await (const chunk of request) {
    bytes += chunk.length;
    if (bytes > MAX_BODY_BYTES) return [413, "too large"];
    chunks.push(chunk);
  }
  const body = Buffer.concat(chunks);
  if (!isSigned(request.headers, body)) return [401, "wrong signature"];
  if (!/^\d+$/.test(body.toString())) return [422, "not a whole number"];
  return [200, String(BigInt(body.toString()) ** 2n)];
}

createServer(async (request, response) => {
  const [status, text] = await answerTo(request).catch((error) => [500, error.message]);
  response.writeHead(status, { "content-type": "text/plain" }).end(text);
}).listen(Number(PORT), "127.0.0.1");
