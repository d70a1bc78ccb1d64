import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { connectApi } from "../support/api.ts";
import { startGateway } from "../support/gateway.ts";
import { startBeanstalkd } from "../support/servers.ts";

const body = Buffer.from([0, 255, 13, 10, ...Buffer.from("DELETED\r\nżółć")]);

async function setUp() {
  const server = await startBeanstalkd();
  onTestFinished(server.close);
  const gateway = await startGateway({ backends: { main: server.url } });
  onTestFinished(() => gateway.close());
  const api = connectApi(gateway.url);
  onTestFinished(api.close);

  /** Runs Ruby in which `tube` is the queue, and resolves with its value. */
  async function ruby(code) {
    const script = `tube = Beaneater.new(ARGV[0]).tubes["mail"]; puts JSON.generate(begin ${code} end)`;
    const args = ["-rbeaneater", "-rjson", "-e", script, `127.0.0.1:${server.port}`];
    return JSON.parse((await promisify(execFile)("ruby", args)).stdout);
  }
  return { queue: api.queue("mail"), ruby };
}

test("a native client reserves what was put over HTTP", async () => {
  const { queue, ruby } = await setUp();
  const id = await queue.put(body, { priority: 7, ttr: 90 });
  const seen = await ruby(`
    job = tube.reserve(20)
    [job.id, job.body.unpack1("H*"), job.pri, job.ttr].tap { job.delete }
  `);
  expect(seen).toEqual([id, body.toString("hex"), 7, 90]);
  expect(await queue.counts()).toMatchObject({ ready: 0, reserved: 0 });
});

test("a waiting HTTP worker gets what a native client puts", async () => {
  const { queue, ruby } = await setUp();
  const waiting = queue.reserve({ wait: 50 });
  await expect.poll(queue.counts).toMatchObject({ stats: { "current-waiting": 1 } });
  const id = await ruby(`tube.put(["${body.toString("hex")}"].pack("H*"))[:id]`);
  const [job] = await waiting;
  expect(job).toMatchObject({ id, body: body.toString("base64"), priority: 65_536, ttr: 120, attempts: 1 });
  await queue.ack(job);
  expect(await ruby("tube.peek(:ready)")).toBeNull();
});
