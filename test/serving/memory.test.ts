import { expect, test } from "vitest";
import { dial, head, serve, verdict } from "../access/setup.ts";
import { until } from "../support/servers.ts";

const MIB = 2 ** 20;
/** More than the system's buffers take of an answer that nobody reads. */
const HUGE = "x".repeat(12 * MIB);
const limits = { bodyBytes: 16 * MIB, bufferedBytes: 20 * MIB };

async function unread(port, text) {
  const line = await dial(port);
  line.socket.pause().write(text);
  return line;
}

test("a queue whose answers go unread gets no more large ones, and other queues and small answers go on", async () => {
  const { port, anyone } = await serve({ limits });
  const [queue, other] = [anyone.queue("q"), anyone.queue("other")];
  const id = await queue.put(HUGE);
  const { socket } = await unread(port, head(`GET ${queue.path}/jobs`).repeat(300));
  await until(() => socket.bytesRead > 0, "the first page");
  expect(await verdict(anyone.get(`${queue.jobPath(id)}/body`))).toBe("503 overloaded");

  expect(await verdict(anyone.post(`${queue.path}/reservations`))).toBe("503 overloaded");
  await expect.poll(queue.counts).toMatchObject({ ready: 1, reserved: 0 });
  await other.put("x".repeat(MIB));
  expect(await other.reserve()).toHaveLength(1);

  socket.destroy();
  await expect.poll(() => verdict(anyone.get(`${queue.jobPath(id)}/body`))).toBe("200");
  expect(await queue.reserve()).toMatchObject([{ id, attempts: 1 }]);
});

test("a connection whose requests wait for their turn is not read without end", async () => {
  const { port, anyone, app } = await serve();
  let requests = 0;
  app.server.on("request", () => requests++);
  await unread(port, head("POST /v1/queues/q/reservations?wait=300") + head("GET /healthz").repeat(50_000));
  await until(() => requests > 100, "the requests");
  for (let turn = 0; turn < 50; turn++) await anyone.get("/healthz");
  expect(requests).toBeLessThan(10_000);
});

test("pages that are asked for at once are shorter, and each says how to go on", async () => {
  const { anyone } = await serve({ limits: { bufferedBytes: 64 * MIB } });
  const queue = anyone.queue("q");
  await queue.putBatch(Array(12).fill("x".repeat(MIB)));
  for (const { jobs, next } of await Promise.all([1, 2, 3].map(() => queue.peek({ limit: 12 })))) {
    expect(jobs.length).toBeGreaterThan(0);
    expect(jobs.length).toBeLessThanOrEqual(4);
    expect(next).toBeDefined();
  }
});

test("a body of zeros is shown as base64, and text with a few control characters as text", async () => {
  const queue = (await serve()).anyone.queue("q");
  const [zeros, text] = [Buffer.alloc(100_000), "\x1b[1mbold\x1b[0m, and plain words\n".repeat(1000)];
  await queue.put(zeros);
  await queue.put(text);
  expect(await queue.reserve({ max: 2 })).toMatchObject([
    { encoding: "base64", body: zeros.toString("base64") },
    { encoding: "utf8", body: text },
  ]);
});

test.each([
  ["application/json", `{"jobs":${"[".repeat(100_000)}${"]".repeat(100_000)}}`, "nested more than 1000 deep"],
  ["application/json", `{"jobs":[${"{},".repeat(600_000)}{}]}`, "more than 1000000 values"],
  ["application/x-ndjson", `${"[".repeat(100_000)}${"]".repeat(100_000)}`, "nested more than 1000 deep"],
])("a batch of %s that would be costly to parse is refused unparsed", async (type, body, detail) => {
  const { anyone } = await serve();
  const { json } = await anyone.post("/v1/queues/q/batches", { body, headers: { "content-type": type } });
  expect(json).toMatchObject({ code: "too_large", detail: expect.stringContaining(detail) });
});

test("brackets, quotes and backslashes within a batch's strings are not counted as nesting", async () => {
  const queue = (await serve()).anyone.queue("q");
  const bodies = ["\\", '"[{'.repeat(50_000), '\\"[['.repeat(50_000), "[".repeat(5000)];
  await queue.putBatch(bodies);
  expect((await queue.reserve({ max: 4 })).map(({ body }) => body)).toEqual(bodies);
});
