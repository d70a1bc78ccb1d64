import { expect, onTestFinished, test } from "vitest";
import { replyReader } from "../../src/backends/beanstalk/protocol.ts";
import { Connection } from "../../src/backends/wire/connection.ts";
import { startProxy } from "../support/proxy.ts";
import { freePort, startBeanstalkd } from "../support/servers.ts";

const open = (port, timeoutMs = 30_000) =>
  Connection.open({ host: "127.0.0.1", port, connectTimeoutMs: 30_000, timeoutMs }, replyReader);

async function connect(timeoutMs?) {
  const server = await startBeanstalkd();
  const proxy = await startProxy(server.port);
  const connection = await open(proxy.port, timeoutMs);
  onTestFinished(() => Promise.all([proxy.close(), server.close()]));
  await expect.poll(() => proxy.connections).toBe(1);
  return { connection, proxy };
}

test("each of many calls gets its own replies", async () => {
  const { connection } = await connect();
  const tubes = Array.from({ length: 500 }, (_, index) => [`a${index}`, `b${index}`]);
  const calls = tubes.map(([a, b]) => connection.call([`use ${a}\r\n`, Buffer.from(`use ${b}\r\n`)], 2));
  expect((await Promise.all(calls)).map((replies) => replies.map(({ value }) => value))).toEqual(tubes);
});

test("a failure tells whether the call was sent", async () => {
  await expect(open(await freePort())).rejects.toMatchObject({ sent: false, message: "ECONNREFUSED" });
  const { connection, proxy } = await connect();
  const written = connection.call(["reserve\r\n"]);
  await expect.poll(() => proxy.bytesSent).toBeGreaterThan(0);
  const queued = connection.call(["stats\r\n"]);
  connection.close();
  const outcomes = await Promise.allSettled([written, queued, connection.call(["stats\r\n"])]);
  expect(outcomes.map(({ reason }) => reason.sent)).toEqual([true, false, false]);
});

test("a call that is cut off keeps the replies that came", async () => {
  const { connection } = await connect();
  const call = connection.call(["use a\r\nquit\r\n"], 2);
  await expect(call).rejects.toMatchObject({ sent: true, replies: [{ word: "USING" }] });
});

test("a missed deadline ends the connection", async () => {
  const { connection, proxy } = await connect(50);
  proxy.stall();
  await expect(connection.call(["stats\r\n"])).rejects.toMatchObject({ sent: true });
  expect(await connection.ended).toBe("no answer within 50 ms");
});

test("a blocking call, and any behind it, may take longer", async () => {
  const { connection } = await connect(50);
  const calls = [connection.call(["reserve-with-timeout 1\r\n"], 1, 30_000), connection.call(["use a\r\n"])];
  expect((await Promise.all(calls)).flat().map(({ word }) => word)).toEqual(["TIMED_OUT", "USING"]);
});

test("a blocking call that is hurried has only the usual time left", async () => {
  const { connection } = await connect(50);
  const blocked = connection.call(["reserve\r\n"], 1, 3_600_000);
  connection.hurry();
  await expect(blocked).rejects.toMatchObject({ message: "no answer within 50 ms" });
});

test("a server that doesn't read is sent only so much", async () => {
  const { connection, proxy } = await connect();
  proxy.stall();
  const batch = Buffer.alloc(16 * 2 ** 20);
  const accepted = Array.from({ length: 5 }, () => connection.call([batch]).catch(() => {}));
  await expect(connection.call([batch])).rejects.toMatchObject({
    sent: false,
    message: expect.stringMatching(/too far behind/),
  });
  expect(connection.isOpen).toBe(true);
  connection.close();
  await Promise.all(accepted);
});

test("the gateway's own stall is not the server's silence", async () => {
  const { connection } = await connect(300);
  // The proxy is in this process, so nothing reaches the server until the stall is over.
  const call = connection.call(["stats\r\n".repeat(200)], 200);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
  expect(await call).toHaveLength(200);
});
