import { expect, test } from "vitest";
import { dial, head, serve } from "../access/setup.ts";
import { until } from "../support/servers.ts";

const PUT = "POST /v1/queues/q/jobs";
const put = (body, ...headers) => head(PUT, `Content-Length: ${body.length}`, ...headers) + body;
const statuses = (heard) => [...heard.matchAll(/HTTP\/1.1 (\d{3}) [A-Z]/g)].map(([, status]) => Number(status));
const bodiesIn = async (queue) => (await queue.reserve({ max: 1000 })).map(({ body }) => body);

test.each([
  ["keep-alive", '{"name":"Zoë Müller"}'],
  ["close", '{"name":"Zoë Müller"}'],
  ["close", "ëë"],
])("a put whose length counts characters is refused whole (%s, %s)", async (connection, body) => {
  const { port, anyone } = await serve();
  const heard = await (await dial(port, put(body, `Connection: ${connection}`))).closed;
  expect(statuses(heard)).toEqual([400]);
  expect(heard).toContain("Content-Length must count bytes");
  await anyone.queue("q").put("later");
  expect(await bodiesIn(anyone.queue("q"))).toEqual(["later"]);
});

test("a connection's last put is stored whole, whatever its size and with a blank line after it or not", async () => {
  const { port, anyone } = await serve();
  const bodies = ["x", "\n", "line\r\n", "many\nreads ".repeat(30_000)];
  for (const after of ["", "\r\n"]) {
    for (const body of bodies) {
      expect(statuses(await (await dial(port, put(body, "Connection: close") + after)).closed)).toEqual([201]);
    }
    expect(await bodiesIn(anyone.queue("q"))).toEqual(bodies);
  }
});

test("of puts before bytes that don't parse, exactly those that get 201 are stored", async () => {
  const { port, anyone } = await serve();
  const heard = await (await dial(port, `${put("one")}${put("two")}${put("three")}}\r\n${put("four")}`)).closed;
  expect(statuses(heard)).toEqual([201, 201, 400]);
  expect(await bodiesIn(anyone.queue("q"))).toEqual(["one", "two"]);
});

test("a put that has begun gets its own answer, before that of the bytes which came later", async () => {
  const { port, anyone } = await serve();
  const line = await dial(port, head("POST /v1/queues/idle/reservations?wait=300") + put("one"));
  await until(async () => (await anyone.queue("q").counts()).ready === 1, "the put");
  line.socket.write("}");
  expect(statuses(await line.closed)).toEqual([200, 201, 400]);
});

test("a put before a request that is broken off keeps its answer", async () => {
  const { port, anyone } = await serve();
  const broken = `${head(PUT, "Transfer-Encoding: chunked")}3\r\ntwo\r\nnot a chunk\r\n`;
  expect(statuses(await (await dial(port, put("one") + broken)).closed)).toEqual([201, 400]);
  expect(await bodiesIn(anyone.queue("q"))).toEqual(["one"]);
});

test("a client that closes its side after a put is answered", async () => {
  const { port, anyone } = await serve();
  const line = await dial(port);
  line.socket.end(put("one"));
  expect(statuses(await line.closed)).toEqual([201]);
  expect(await bodiesIn(anyone.queue("q"))).toEqual(["one"]);
});

test("a poll whose client closes its side ends with no job", async () => {
  const { port, anyone } = await serve();
  const queue = anyone.queue("q");
  const line = await dial(port, head("POST /v1/queues/q/reservations?wait=300"));
  await until(async () => (await queue.counts()).waiting === 1, "the poll");
  line.socket.end();
  expect(await line.closed).toMatch(/^HTTP\/1.1 200 .*\{"jobs":\[\]\}$/s);
  await queue.put("x");
  expect(await queue.counts()).toMatchObject({ ready: 1, waiting: 0 });
});

test.each(["Connection: close", "Connection: keep-alive"])(
  "a client that reads only after sending too large a body gets its 413 (%s)",
  async (connection) => {
    const { port } = await serve();
    const line = await dial(port, head(PUT, "Content-Length: 20000000", connection));
    line.socket.pause();
    expect(await new Promise((resolve) => line.socket.write(Buffer.alloc(20_000_000), resolve))).toBeFalsy();
    line.socket.resume();
    await expect.poll(() => line.heard).toMatch(/^HTTP\/1.1 413 .*"too_large"/s);
  },
);

test("a refused body that goes on and on is cut off", async () => {
  const { port } = await serve();
  const { socket } = await dial(port, head(PUT, "Content-Length: 1000000000"));
  const mebibyte = Buffer.alloc(2 ** 20);
  let sent = 0;
  while (sent < 200 && !(await new Promise((resolve) => socket.write(mebibyte, resolve)))) sent++;
  expect(sent).toBeGreaterThanOrEqual(64);
  expect(sent).toBeLessThan(200);
});

test("thousands of pipelined requests of every kind are answered in order", async () => {
  const { port } = await serve();
  const line = await dial(port);
  line.socket.end((put("x") + head("GET /healthz") + head("GET /nothing")).repeat(1500));
  expect(statuses(await line.closed)).toEqual(Array(1500).fill([201, 200, 404]).flat());
});
