import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { connectApi } from "../support/api.ts";
import { spawnGateway, startGateway } from "../support/gateway.ts";
import { clusterUrl } from "../support/kestrel.ts";
import { anyServerUrl, freshName, numbered, ownServer } from "./setup.ts";

async function gatewayOn(backend, start = startGateway) {
  const gateway = await start({ backends: { main: backend }, limits: { drain: 0 } });
  const api = connectApi(gateway.url);
  onTestFinished(async () => {
    await api.close();
    await gateway.close();
  });
  return { gateway, api, queue: api.queue(freshName()) };
}

/** Prints the value of a Python expression over a pymemcache `client` and a `queue`. */
async function memcache(url, queue, expression) {
  const script = [
    "import sys",
    "from pymemcache.client.base import Client",
    "client, queue = Client(sys.argv[1], default_noreply=False), sys.argv[2]",
    `print(${expression})`,
  ].join("\n");
  // Debian's packages are installed for this Python, whichever comes first on the path.
  const { stdout } = await promisify(execFile)("/usr/bin/python3", ["-c", script, new URL(url).host, queue]);
  return stdout.trim();
}

test("a memcache client and HTTP workers exchange jobs byte for byte", async () => {
  const url = await anyServerUrl();
  const { queue } = await gatewayOn(url);
  const body = Buffer.from("\xff\0\r\nEND\r\n", "latin1");

  const waiting = queue.reserve({ wait: 30 });
  expect(await memcache(url, queue.name, `client.set(queue, bytes.fromhex("${body.toString("hex")}"))`)).toBe("True");
  const [job] = await waiting;
  expect(Buffer.from(job.body, job.encoding)).toEqual(body);
  await queue.ack(job);

  await queue.put(body);
  expect(await memcache(url, queue.name, "client.get(queue).hex(), client.get(queue)")).toBe(
    `${body.toString("hex")} None`,
  );
});

test("killing the gateway loses neither a job in work nor one that it was waiting for", async () => {
  const url = await anyServerUrl();
  const { gateway, api, queue } = await gatewayOn(url, spawnGateway);
  const awaited = api.queue(freshName());
  await queue.putBatch(numbered(20));
  expect(await queue.reserve({ max: 15 })).toHaveLength(15);
  const cutOff = awaited.reserve({ wait: 30 }).catch(() => "cut off");
  await expect.poll(() => awaited.counts()).toMatchObject({ waiting: 1 });
  await gateway.stop("SIGKILL");
  expect(await cutOff).toBe("cut off");

  const next = (await gatewayOn(url)).api;
  await next.queue(awaited.name).put("late");
  expect(await next.queue(awaited.name).reserve({ wait: 30 })).toMatchObject([{ body: "late" }]);
  await expect.poll(() => next.queue(queue.name).counts()).toMatchObject({ ready: 20, reserved: 0 });
  const jobs = await next.queue(queue.name).reserve({ max: 100 });
  expect(jobs.map((job) => job.body).sort()).toEqual(numbered(20).sort());
});

test("a queue name can't carry an option, a fanout or a command to the server", async () => {
  const sent = [];
  const server = await ownServer({ onCommand: (line) => line !== "version" && sent.push(line) });
  const { api } = await gatewayOn(server.url);
  for (const name of ["q/close", "q/t=9", "q+other", "q.cursor", "q 0", "q\r\nflush q", "q\n", "q".repeat(101)]) {
    const { path } = api.queue(name);
    const answers = await Promise.all([
      api.post(`${path}/jobs`, { body: "job" }),
      api.post(`${path}/reservations`),
      api.post("/v1/reservations", { query: { queue: ["q", name] } }),
      api.get(`${path}/jobs`),
      api.post(`${path}/purge`, { query: { state: "ready" } }),
      api.delete(path),
    ]);
    for (const { json } of answers) expect(["invalid_request", "unsupported"], name).toContain(json.code);
  }
  expect(sent.filter((line) => line !== "stats")).toEqual([]);
});

test("a waiter behind a full pool is served as soon as a job is acknowledged", async () => {
  const { queue } = await gatewayOn({ url: await anyServerUrl(), connections: 2 });
  await queue.put("first");
  const [first] = await queue.reserve();
  await queue.put("second");
  expect(await queue.reserve({ wait: 0.1 })).toEqual([]);
  const waiting = queue.reserve({ wait: 30 });
  await expect.poll(() => queue.counts()).toMatchObject({ waiting: 1 });
  await queue.ack(first);
  const [second] = await waiting;
  expect(second.body).toBe("second");
  await queue.ack(second);
});

test("deleting a queue removes what this gateway holds on every server, and counts what another holds", async () => {
  const url = clusterUrl(await Promise.all([ownServer(), ownServer()]));
  const { api, queue } = await gatewayOn(url);
  const [elsewhere, neighbour] = [(await gatewayOn(url)).api.queue(queue.name), api.queue(freshName())];
  for (const body of numbered(8)) await queue.put(body);
  await neighbour.put("spared");
  const [held, [foreign], [spared]] = [
    await queue.reserve({ max: 4 }),
    await elsewhere.reserve(),
    await neighbour.reserve(),
  ];

  expect(await queue.remove()).toEqual({ deleted: 7, remaining: 1 });
  expect(await queue.ackAll(held)).toMatchObject(held.map(() => ({ code: "job_not_found" })));
  await neighbour.ack(spared);
  await elsewhere.release(foreign);
  expect(await queue.remove()).toEqual({ deleted: 1 });
});

test("a server stopped under running producers and workers costs no job that got its 201", async () => {
  const servers = await Promise.all([ownServer(), ownServer(), ownServer()]);
  const { api, queue } = await gatewayOn(clusterUrl(servers));
  const owed = new Set();
  const done = new Set();
  const stopWorkers = new AbortController();
  const workers = Array.from({ length: 4 }, async () => {
    while (!stopWorkers.signal.aborted) {
      const jobs = await queue.reserve({ wait: 0.2, max: 3 });
      for (const job of jobs) done.add(job.body);
      if (jobs.length > 0) await queue.ackAll(jobs);
    }
  });
  async function produce(bodies) {
    for (const body of bodies) if ((await api.post(`${queue.path}/jobs`, { body })).status === 201) owed.add(body);
  }

  const all = numbered(300);
  await produce(all.slice(0, 100));
  await Promise.all([produce(all.slice(100, 200)), servers[1].stop()]);
  await expect.poll(() => done.size).toBeGreaterThan(150);
  await Promise.all([produce(all.slice(200)), servers[1].start()]);
  // Only the put in flight at the stop may fail.
  expect(owed.size).toBeGreaterThanOrEqual(all.length - 1);
  await expect.poll(() => [...owed].filter((body) => !done.has(body))).toEqual([]);
  stopWorkers.abort();
  await Promise.all(workers);
});
