import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { promisify } from "node:util";
import { GetQueueUrlCommand, QueueDoesNotExist } from "@aws-sdk/client-sqs";
import { Consumer } from "sqs-consumer";
import { describe, expect, onTestFinished, test } from "vitest";
import { removeDir, scratchDir } from "../support/servers.ts";
import { admin, createQueue, environment, programs, queueAt, sdkClient, useSqs } from "./setup.ts";

describe.each(["embedded", "redis"])("on %s", (store) => {
  const gateway = useSqs(store);

  test("the SDK throws its own class for an unknown queue, with the older code", async () => {
    const client = sdkClient(gateway.endpoint);
    onTestFinished(() => client.destroy());
    const error = await client.send(new GetQueueUrlCommand({ QueueName: "absent" })).catch((failure) => failure);
    expect(error).toBeInstanceOf(QueueDoesNotExist);
    expect(error.Code).toBe("AWS.SimpleQueueService.NonExistentQueue");
  });

  test("sqs-consumer works through a queue, and gets again what its handler failed at", async () => {
    const queue = await createQueue(gateway.sqs);
    const bodies = Array.from({ length: 25 }, (_, at) => `job ${at}`);
    for (const body of bodies) await queue.send(body);
    const [handled, errors] = [[], []];
    const consumer = Consumer.create({
      queueUrl: queue.url,
      sqs: sdkClient(gateway.endpoint),
      batchSize: 10,
      terminateVisibilityTimeout: true,
      async handleMessage(message) {
        if (handled.push(message.Body) === 7) throw new Error("not yet");
        return message;
      },
    });
    consumer.on("error", (error) => errors.push(error)).start();
    onTestFinished(() => consumer.stop({ abort: true }));
    await expect.poll(queue.depth).toEqual([0, 0, 0]);
    expect(handled.sort()).toEqual([...bodies, "job 6"].sort());
    expect(errors).toEqual([]);
  });

  test("a Celery worker runs a task after its countdown, and again after a retry", async () => {
    const dir = await scratchDir();
    const BROKER = `sqs://${admin.name}:${admin.token}@127.0.0.1:${gateway.port}`;
    const options = { cwd: programs, env: { ...environment, BROKER, RUNS: `${dir}/runs`, C_FORCE_ROOT: "1" } };
    const command = ["-m", "celery", "-A", "tasks", "-q", "worker", "--pool", "solo"];
    const worker = spawn("/usr/bin/python3", command, { ...options, stdio: "ignore" });
    onTestFinished(async () => {
      if (worker.kill("SIGKILL")) await once(worker, "exit");
      await removeDir(dir);
    });
    const sending = "import tasks, time; print(time.time()); tasks.greet.apply_async(['Zoë'], countdown=1)";
    const { stdout: sentAt } = await promisify(execFile)("/usr/bin/python3", ["-c", sending], options);

    const runs = async () => (await readFile(`${dir}/runs`, "utf8")).trim().split("\n");
    await expect.poll(runs, { timeout: 50_000 }).toHaveLength(2);
    const [first, second] = (await runs()).map((line) => line.split(" "));
    expect([first.slice(0, 2), second.slice(0, 2)].flat()).toEqual(["Zoë", "0", "Zoë", "1"]);
    expect(Math.min(first[2] - sentAt, second[2] - first[2])).toBeGreaterThan(0.95);
    await expect.poll(queueAt(gateway.sqs, `${gateway.endpoint}/000000000000/celery`).depth).toEqual([0, 0, 0]);
  });
});
