import { once } from "node:events";
import { connect } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { anyServerUrl, freshName } from "./setup.ts";

// What darner and siberite both do. With JOBGATE_TEST_KESTREL, this holds the test server and a real one to one script.

const set = (body) => `set Q 0 0 ${body.length}\r\n${body}`;
const value = (body) => `VALUE Q 0 ${body.length}\r\n${body}\r\nEND\r\n`;
const [stored, end] = ["STORED\r\n", "END\r\n"];
const wholeReply = /^(?:(?:VALUE|STAT) .*\r\nEND|(?!VALUE|STAT)[^\r]*)\r\n$/s;

/** Plain connections to one server, on which `Q` stands for a fresh queue. */
async function clients(count) {
  const { hostname, port } = new URL(await anyServerUrl());
  const queue = freshName();
  return Array.from({ length: count }, () => {
    const socket = connect(Number(port), hostname)
      .setEncoding("latin1")
      .on("error", () => {});
    onTestFinished(() => void socket.destroy());
    let received = "";
    socket.on("data", (text) => (received += text));
    async function send(command) {
      received = "";
      socket.write(`${command.replace("Q", queue)}\r\n`, "latin1");
      while (!wholeReply.test(received)) await once(socket, "data");
      return received.replaceAll(queue, "Q");
    }
    async function depth() {
      const stats = await send("stats");
      return ["items", "open_transactions"].map((name) => Number(stats.match(`queue_Q_${name} (\\d+)`)?.[1]));
    }
    return { send, depth, ended: once(socket, "end"), hangUp: () => socket.destroy() };
  });
}

test("an open item is counted apart, goes back to the head at an abort, and is gone after a close", async () => {
  const [{ send, depth }] = await clients(1);
  expect([await send(set("a")), await send(set("b"))]).toEqual([stored, stored]);
  expect(await send("get Q/open")).toBe(value("a"));
  expect(await depth()).toEqual([1, 1]);
  expect(await send("get Q/abort")).toBe(end);
  expect(await send("get Q/t=1000/peek")).toBe(value("a"));
  expect([await send("get Q/close/open"), await send("get Q/close/open")]).toEqual([value("a"), value("b")]);
  expect(await send("get Q/close")).toBe(end);
  expect(await depth()).toEqual([0, 0]);
});

test("a hang-up gives an open item back", async () => {
  const [worker, other] = await clients(2);
  await other.send(set("a"));
  await worker.send("get Q/open");
  worker.hangUp();
  await expect.poll(other.depth).toEqual([1, 0]);
});

test("a connection holds one item, even of different queues", async () => {
  const [{ send, ended }, other] = await clients(2);
  await send(set("a"));
  await send("get Q/open");
  expect(await send("get Q-other/open")).toMatch(/^CLIENT_ERROR close current item first/i);
  await ended;
  await expect.poll(other.depth).toEqual([1, 0]);
});

test("a close or an abort with nothing open is no error, and a peek creates its queue", async () => {
  const [{ send, depth }] = await clients(1);
  for (const option of ["close", "abort", "peek"]) expect(await send(`get Q/${option}`)).toBe(end);
  expect(await depth()).toEqual([0, 0]);
});

test.for(["flush", "delete"])("an item that is open during a %s can't be given back", async (verb) => {
  const [worker, other] = await clients(2);
  await other.send(set("a"));
  await worker.send("get Q/open");
  expect(await other.send(`${verb} Q`)).toMatch(/^(END|DELETED)/);
  await worker.send("get Q/abort");
  expect(await other.send("get Q/peek")).toBe(end);
});

test("an empty item is stored, but never comes back as it was", async () => {
  const [{ send }] = await clients(1);
  expect(await send(set(""))).toBe(stored);
  expect(await send("get Q/open")).not.toBe(value(""));
});

test.for([
  ["nonsense", /^ERROR/],
  ["get Q/nonsense", /^(CLIENT_)?ERROR/],
  ["set Q 0 0 1\r\nabc", /^CLIENT_ERROR bad data chunk/],
])("%j draws an error and a hang-up", async ([command, error]) => {
  const [{ send, ended }] = await clients(1);
  expect(await send(command)).toMatch(error);
  await ended;
});
