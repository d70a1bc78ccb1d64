import { execFileSync } from "node:child_process";
import { expect, onTestFinished, test } from "vitest";
import { Client } from "../../src/backends/beanstalk/client.ts";
import { newJob, openDriver, rules } from "../support/driver.ts";
import { startServer } from "../support/servers.ts";
import { setUp } from "./fixture.ts";

const refused = { code: "backend_unavailable", message: expect.stringMatching(/binlog .* restart beanstalkd/) };

/** A server with one job in its binlog, whose next write will fail. */
async function aboutToFail() {
  const server = await startServer({
    command: "sh",
    // The signal would otherwise end the server at the failed write.
    args: (port, dir) => ["-c", `trap '' XFSZ; exec beanstalkd -l 127.0.0.1 -p ${port} -b ${dir}`],
    url: (port) => `beanstalk://127.0.0.1:${port}`,
  });
  onTestFinished(() => server.close());
  async function open() {
    const { backend } = await openDriver(server.url);
    onTestFinished(() => backend.close());
    const queue = backend.queue("work", rules(), () => {});
    return { backend, queue, put: async (...bodies) => (await queue.put([bodies.map((body) => newJob(body))]))[0] };
  }
  const driver = await open();
  await driver.put("safe");
  expect(await driver.backend.status()).toMatchObject({ durable: true, warning: undefined });
  execFileSync("prlimit", [`--pid=${server.child.pid}`, "--fsize=1"]);
  return { server, open, ...driver };
}

test("once the binlog has turned itself off, no put is confirmed until the server has restarted", async () => {
  const { server, backend, queue, put } = await aboutToFail();
  expect(await put("fails", "follows")).toMatchObject({ code: "outcome_unknown", particulars: { ids: [null, null] } });
  expect(await put("later")).toMatchObject(refused);
  expect(await backend.status()).toMatchObject({ durable: false, warning: expect.stringMatching(/binlog off/) });

  const [{ id }] = (await queue.peek({ state: "buried" })).items;
  await expect(queue.byId.cancel(id, false)).rejects.toMatchObject(refused);
  await expect(queue.byId.kick(id)).rejects.toMatchObject(refused);
  await expect(queue.sweep({ action: "purge", state: "buried" })).rejects.toMatchObject(refused);

  await server.stop();
  await server.start();
  await expect.poll(() => backend.status()).toMatchObject({ durable: true, warning: undefined });
  expect(await put("after")).toHaveLength(1);
  expect(await queue.counts()).toMatchObject({ ready: 2 });
});

test("a binlog that another client's put turned off is noticed at the next put, and by a new gateway", async () => {
  const { server, open, queue, put } = await aboutToFail();
  const native = await Client.open({ host: "127.0.0.1", port: server.port, connectTimeoutMs: 9000, timeoutMs: 9000 });
  onTestFinished(() => native.close());
  expect(await native.ask("put 0 0 60 1\r\nx")).toMatchObject({ word: "BURIED" });
  expect(await put("a", "b")).toMatchObject(refused);
  expect(await queue.counts()).toMatchObject({ ready: 1 });
  expect(await (await open()).backend.status()).toMatchObject({ durable: false });
});

test("a server without a binlog draws a warning", async () => {
  const { backend } = await setUp();
  expect(await backend.status()).toMatchObject({ durable: false, warning: expect.stringMatching(/only in memory/) });
});
